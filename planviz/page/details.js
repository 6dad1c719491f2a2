// Fills the panel that describes the selection, or else the search or the whole plan.

const maxListed = 60;
const maxRanked = 10;

function showDetails() {
  const { step, node, buffer, group } = stage.selection ?? {};
  const panel = byId("details");
  const hadFocus = panel.contains(document.activeElement);
  panel.className = step?.work ?? "";
  if (step) fill(panel, stepDetails(step));
  else if (node) fill(panel, nodeDetails(node));
  else if (buffer) fill(panel, bufferDetails(buffer));
  else if (group) fill(panel, titled(group.title), costDetails(group.steps));
  else if (search.words.length > 0) fill(panel, searchDetails());
  else fill(panel, overview());
  panel.scrollTop = 0;
  if (hadFocus) panel.focus();
}

function titled(title, note, badge) {
  const close = html("button.close", { title: "Back to the overview (Esc)", "aria-label": "Close", onclick: () => select(null) }, "×");
  return [html("h2", {}, badge && html("span.badge", {}, badge), html("bdi", {}, title), close), note && html("p.faint", {}, note)];
}

function overview() {
  if (steps.length === 0) return [html("h2", {}, "Nothing to run"), html("p.faint", {}, "This plan has no steps.")];
  const keys = keyHelp.map(([names, meaning]) => [html("dt", {}, names.map((name) => [html("kbd", {}, name), " "])), html("dd", {}, meaning)]);
  return [
    html("h2", {}, profile ? "Where the time went" : "Where the bytes go"),
    costDetails(steps),
    heading("Keys", "drag or scroll to pan; pinch or Ctrl-scroll to zoom"),
    html("dl.keys", {}, keys),
  ];
}

function costDetails(someSteps) {
  const cost = costOf(someSteps);
  const shares = workShares(someSteps, cost);
  if (someSteps.length === 0) return html("p.faint", {}, "No step runs here.");
  return [
    html("p.faint", {}, `${costText(cost)}, summed over ${countText(someSteps.length, "step")}${profile ? " that may overlap" : ""}`),
    shareBar(shares, "mix"),
    html("p.mix-key", {}, shares.filter(([, share]) => share >= 0.005).map(([work, share]) => html(`span.${work}`, {}, html("b", {}, percentText(share)), ` ${workNames[work]}`))),
    heading(profile ? "Slowest steps" : "Largest steps"),
    ranking(someSteps.toSorted((a, b) => b.cost - a.cost).slice(0, maxRanked)),
  ];
}

function searchDetails() {
  const subjects = search.matches.map(subjectOf);
  const found = subjects.filter(({ step }) => step).map(({ step }) => step);
  return [
    html("h2", {}, subjects.length > 0 ? `${numberText(subjects.length)} found` : "Nothing found"),
    html("p.faint", {}, subjects.length > 0 ? "Enter goes to the next, and Shift-Enter to the one before." : "Try an op, a name, a scope, a loop kind or a source line."),
    found.length > 0 && [heading("Steps", listNote(found)), ranking(found.slice(0, maxListed))],
    chips("Values", subjects.filter(({ step }) => !step)),
  ];
}

function stepDetails(step) {
  const { time } = step;
  const reads = step.reads.map((id) => ["reads", buffers[id]]);
  const writes = step.writes.map((id) => ["writes", buffers[id]]);
  const reasons = [
    ...step.why, step.emitterNote,
    step.commit && "it writes a variable, so it runs after everything that can fail",
  ];
  const [firstLoop, ...otherLoops] = step.loops ?? [];
  return [
    titled(step.caption.title, dotted(workNames[step.work], step.scope, step.source, step.emitter, data.track === "stream" && `stream ${step.stream}`), `${step.id}`),
    html("dl.figures", {}, figureItems([
      time && [`${percentText(shareOf(step.cost))} of the time`, timeText(time.elapsedNs)],
      ["moved", bytesText(step.bytes)],
      time && ["GB/s", threeDigits(time.gbPerSecond)],
      time ? ["GFLOP/s", threeDigits(time.gflopPerSecond)] : ["float ops", numberText(step.flops)],
    ])),
    firstLoop
      ? [heading(`${firstLoop.kind} loop`, otherLoops.length > 0 && `the first of ${step.loops.length}`), tadDrawings(step, firstLoop)]
      : [heading(`${step.routine} routine`), html("p.faint", {}, `${step.sharing}. ${trackNote(step)}`)],
    reasons.some(Boolean) && [heading("Why"), html("ul.reasons", {}, reasons.filter(Boolean).map((why) => html("li", {}, why)))],
    chips("Fused nodes", step.nodes.filter((id) => nodes.has(id)).map((id) => ({ node: nodes.get(id) }))),
    bufferTable([...writes, ...reads.sort(([, a], [, b]) => b.bytes - a.bytes)]),
    chips("Waits for", step.after.map((id) => ({ step: steps[id] }))),
    heading("Generated code", step.emitter),
    html("pre", { tabindex: 0 }, data.listings[data.listing[step.id]]),
  ];
}

function nodeDetails(node) {
  const isLeaf = !node.args?.length;
  return [
    titled(nodeTitle(node), `node ${node.id}`),
    factTable({
      op: opOf(node), "part of": node.called !== opOf(node) && node.called, type: typeText(node), axes: node.axes && listText(node.axes),
      value: node.value, scope: node.scope, source: node.source,
    }),
    node.steps.length > 0 && [heading("Computed in"), ranking(node.steps.slice(0, maxListed))],
    node.steps.length === 0 && !isLeaf && [
      heading("Computed in"),
      html("p.faint", {}, "No step of its own: it is a view, a mark or a constant, or it equals another node."),
    ],
    chips("Operands", (node.args ?? []).map((id) => ({ node: nodes.get(id) }))),
    chips("Users", node.users.map((user) => ({ node: user }))),
  ];
}

function bufferDetails(buffer) {
  const users = steps.filter(({ reads, writes }) => reads.includes(buffer.id) || writes.includes(buffer.id));
  const node = nodes.get(buffer.node);
  return [
    titled(bufferTitle(buffer), `${buffer.home} buffer`),
    factTable({
      type: typeText(buffer), strides: listText(buffer.strides), size: bytesText(buffer.bytes),
      "arena offset": buffer.offset === undefined ? "" : numberText(buffer.offset), source: node?.source,
    }),
    heading("Used by", listNote(users)),
    ranking(users.slice(0, maxListed)),
  ];
}

function bufferTitle(buffer) {
  return buffer.name || (nodes.has(buffer.node) && opOf(nodes.get(buffer.node))) || buffer.home;
}

function listNote(items) {
  return items.length > maxListed && `the first ${maxListed} of ${numberText(items.length)}`;
}

function ranking(someSteps) {
  const most = Math.max(...someSteps.map((step) => step.cost), 1);
  return html("div.ranking", {}, someSteps.map((step) =>
    html(`button.${step.work}`, { onclick: () => goTo({ step }) },
      html("span.badge", {}, `${step.id}`),
      html("span.clipped", {}, html("b", {}, step.caption.title), html("bdi.faint", {}, step.scope || step.source)),
      shareBar([[step.work, step.cost / most]]),
      html("span.amount", {}, costText(step.cost)))));
}

function chips(title, subjects) {
  const label = ({ step, node, buffer }) => (step ? `${step.id} ${step.caption.title}` : node ? dotted(opOf(node), node.name || node.value) : bufferTitle(buffer));
  return subjects.length > 0 && [
    heading(title, listNote(subjects)),
    html("div.chips", {}, subjects.slice(0, maxListed).map((subject) => html("button.clipped", { onclick: () => goTo(subject) }, label(subject)))),
  ];
}

function factTable(facts) {
  const rows = Object.entries(facts).filter(([, value]) => value);
  return [heading("Facts"), html("table.facts", {}, rows.map(([name, value]) => html("tr", {}, html("th", {}, name), html("td.name", {}, value))))];
}

// Takes [verb, buffer] pairs.
function bufferTable(uses) {
  const row = ([verb, buffer]) => html("tr", {},
    html("th", {}, verb),
    html("td.name", {}, html("bdi", {}, bufferTitle(buffer)), html("span.faint", {}, ` ${buffer.home}`)),
    html("td", {}, typeText(buffer)),
    html("td.faint", {}, `strides ${listText(buffer.strides)}`));
  return uses.length > 0 && [heading("Buffers", listNote(uses)), html("table.facts", {}, uses.slice(0, maxListed).map(row))];
}
