// Fills the panel that describes the selection, or else the search or the whole plan.

const maxListed = 60;
const maxRanked = 10;

function showDetails() {
  const { step, node, buffer, group, set, peak } = stage.selection ?? {};
  const panel = byId("details");
  const hadFocus = panel.contains(document.activeElement);
  panel.className = step?.work ?? "";
  if (step) fill(panel, stepDetails(step));
  else if (node) fill(panel, nodeDetails(node));
  else if (buffer) fill(panel, bufferDetails(buffer));
  else if (peak) fill(panel, peakDetails());
  else if (group || set) fill(panel, setDetails(group ?? set));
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
    heading(profile ? "Slowest layers" : "Largest layers", data.peak && "share of peak"),
    layerRanking(sets.foldedLayers.slice(0, maxRanked)),
    stage.view !== "summary" && [heading("By op"), setTable(sets.ops.slice(0, maxRanked)), planFacts()],
    heading("Keys", "drag or scroll to pan; pinch or Ctrl-scroll to zoom"),
    html("dl.keys", {}, keys),
  ];
}

function costDetails(someSteps) {
  const cost = costOf(someSteps);
  const shares = workShares(someSteps, cost);
  return [
    html("p.faint", {}, `${costText(cost)}, summed over ${countText(someSteps.length, "step")}${profile ? " that may overlap" : ""}`),
    shareBar(shares, "mix"),
    html("p.mix-key", {}, shares.map(([work, share]) => html(`span.${work}`, {}, html("b", {}, percentText(share)), ` ${workNames[work]}`))),
  ];
}

// Describes a set, or a group of the diagram.
function setDetails({ title, steps: someSteps }) {
  if (someSteps.length === 0) return titled(title, "No step runs here.");
  const listed = costliest(someSteps).slice(0, maxListed);
  return [titled(title), costDetails(someSteps), heading(profile ? "Slowest steps" : "Largest steps", listNote(someSteps)), ranking(listed)];
}

function peakDetails() {
  const { peakBytes, peakStep } = data.plan;
  const alive = aliveAtPeak();
  if (alive.length === 0) return titled("Memory peak", "This plan needs no temporary buffers.");
  const isShared = sum(alive, (buffer) => buffer.bytes) > peakBytes;
  const row = (buffer) => html("tr", {},
    html("td.amount", {}, bytesText(buffer.bytes)),
    html("td.name", {}, link({ buffer }, bufferTitle(buffer)), html("span.faint", {}, ` ${typeText(buffer)}`)),
    html("td", {}, stepLink(buffer.writer ?? steps[buffer.firstStep])),
    html("td.faint.amount", {}, `until ${buffer.lastStep}`));
  return [
    titled("Memory peak", [`${bytesText(peakBytes)} of temporaries, during `, stepLink(steps[peakStep]), isShared && ". Some are written over others."]),
    heading("Alive then, with the step that writes each", listNote(alive)),
    html("table.facts.alive", {}, alive.slice(0, maxListed).map(row)),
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
  const [firstLoop, ...otherLoops] = step.loops ?? [];
  return [
    titled(step.caption.title, dotted(step.caption.note ?? workNames[step.work], !step.source?.includes(step.scope) && step.scope, step.source, step.emitter, data.track === "stream" && `stream ${step.stream}`), step.number),
    html("dl.figures", {}, figureItems([
      time && [`${percentText(shareOf(costOf(withInner(step))))} of the time`, timeText(time.elapsedNs)],
      [step.runner ? "moved each time" : "moved", bytesText(step.bytes)],
      time && ["GB/s", threeDigits(time.gbPerSecond)],
      time ? ["GFLOP/s", threeDigits(time.gflopPerSecond)] : ["float ops", numberText(step.flops)],
    ])),
    step.runner && html("p.faint.runner", {}, "In ", stepLink(step.runner), `: ${step.body.title}`),
    step.bodies.map((body) => [heading(body.title, listNote(body.steps)), ranking(body.steps.slice(0, maxListed).map((id) => steps[id]))]),
    step.bodies.length === 0 && step.runs !== 0 && paceDetails(step),
    firstLoop
      ? [heading(`${firstLoop.kind} loop`, otherLoops.length > 0 && `the first of ${step.loops.length}`), tadDrawings(step, firstLoop)]
      : [heading(`${step.routine} routine`), html("p.faint", {}, `${step.sharing}. ${trackNote(step)}`)],
    reasonList(step),
    chips("Fused nodes", step.nodes.filter((id) => nodes.has(id)).map((id) => ({ node: nodes.get(id) }))),
    bufferTable([...writes, ...reads.sort(([, a], [, b]) => b.bytes - a.bytes)]),
    chips("Waits for", step.after.map((id) => ({ step: steps[id] }))),
    heading("Generated code", step.emitter),
    html("pre", { tabindex: 0 }, data.listings[data.listing[step.id]]),
  ];
}

function paceDetails(step) {
  const { pace } = step;
  const row = (name, share, peak) => [html("dt", {}, name), html("dd", {}, meter(share), html("span.faint", {}, `of ${peak}`))];
  return pace && [
    heading(causeOf(step)),
    html("dl.pace", {},
      row("arithmetic", pace.arithmetic, `${threeDigits(data.peak.gflopPerSecond)} GFLOP/s`),
      row("bandwidth", pace.bandwidth, `${threeDigits(data.peak.gbPerSecond)} GB/s${pace.bandwidth > 1 ? "; caches give more" : ""}`)),
    step.room < 0.9 && html("p.faint", {}, `Other steps ran beside it, so it is held to ${percentText(step.room)} of each peak.`),
  ];
}

function reasonList(step) {
  const choiceOf = ({ choice, loop }) => {
    if (choice === "fusion") return "Ends here";
    return choice === "kind" ? `${step.loops[loop].kind} loop` : `Vectors: ${step.loops[loop].vectors}`;
  };
  const reasons = [
    ...step.reasons.map((reason) => [choiceOf(reason), reason.text]),
    [`Emitter: ${step.emitter}`, step.emitterNote],
    ["Runs last", step.commit && "it writes a variable, so it waits for everything that can fail"],
  ].filter(([, text]) => text);
  return reasons.length > 0 && [heading("Why"), html("dl.reasons", {}, reasons.map(([choice, text]) => [html("dt", {}, choice), html("dd", {}, text)]))];
}

function nodeDetails(node) {
  const isLeaf = !node.args?.length;
  return [
    titled(nodeTitle(node), `node ${node.id}`),
    factTable({
      op: opOf(node), "part of": node.called !== opOf(node) && node.called, type: typeText(node), axes: node.axes && listText(node.axes),
      layout: node.layout, value: node.value, scope: node.scope, source: node.source,
    }),
    node.steps.length > 0 && [heading("Computed in"), ranking(node.steps.slice(0, maxListed))],
    node.steps.length === 0 && !isLeaf && [
      heading("Computed in"),
      html("p.faint", {}, "No step of its own: it is a view, a mark or a constant, or it equals another node."),
    ],
    chips("Operands", node.operands.map((operand) => ({ node: operand }))),
    chips("Users", node.users.map((user) => ({ node: user }))),
  ];
}

function bufferDetails(buffer) {
  const users = stepsOf({ buffer });
  const node = nodes.get(buffer.node);
  return [
    titled(bufferTitle(buffer), `${buffer.home} buffer`),
    factTable({
      type: typeText(buffer), layout: buffer.layout, strides: listText(buffer.strides), size: bytesText(buffer.bytes),
      "arena offset": buffer.offset === undefined ? "" : numberText(buffer.offset), source: node?.source,
    }),
    heading("Used by", listNote(users)),
    ranking(users.slice(0, maxListed)),
  ];
}

function bufferTitle(buffer) {
  const node = nodes.get(buffer.node);
  return buffer.name || node?.written || node?.op || buffer.home;
}

function listNote(items) {
  return items.length > maxListed && `the first ${maxListed} of ${numberText(items.length)}`;
}

function ranking(someSteps) {
  const most = Math.max(...someSteps.map((step) => step.cost), 1);
  return html("div.ranking", {}, someSteps.map((step) =>
    html(`button.${step.work}`, { onclick: () => goTo({ step }) },
      html("span.badge", {}, step.number),
      html("span.clipped", {}, html("b", {}, step.caption.title), html("bdi.faint", {}, dotted(step.phases?.join(", "), step.scope || step.source))),
      shareBar([[step.work, step.cost / most]]),
      html("span.amount", {}, costText(step.cost)),
      step.pace && meter(step.pace.share))));
}

function link(subject, text) {
  return html("button.link", { onclick: () => goTo(subject) }, html("bdi", {}, text));
}

function stepLink(step) {
  return link({ step }, `step ${step.number} ${step.caption.title}`);
}

function chips(title, subjects) {
  const label = ({ step, node, buffer }) => (step ? `${step.number} ${step.caption.title}` : node ? dotted(opOf(node), node.name || node.value) : bufferTitle(buffer));
  return subjects.length > 0 && [
    heading(title, listNote(subjects)),
    html("div.chips", {}, subjects.slice(0, maxListed).map((subject) => html("button.clipped", { onclick: () => goTo(subject) }, label(subject)))),
  ];
}

function factTable(facts, title = "Facts") {
  const rows = Object.entries(facts).filter(([, value]) => value && value.length !== 0);
  return rows.length > 0 && [heading(title), html("table.facts", {}, rows.map(([name, value]) => html("tr", {}, html("th", {}, name), html("td.name", {}, value))))];
}

// Takes [verb, buffer] pairs.
function bufferTable(uses) {
  const row = ([verb, buffer]) => html("tr", {},
    html("th", {}, verb),
    html("td.name", {}, link({ buffer }, bufferTitle(buffer)), html("span.faint", {}, ` ${buffer.home}`)),
    html("td", {}, typeText(buffer)),
    html("td.faint", {}, buffer.layout ?? `strides ${listText(buffer.strides)}`));
  return uses.length > 0 && [heading("Buffers", listNote(uses)), html("table.facts", {}, uses.slice(0, maxListed).map(row))];
}
