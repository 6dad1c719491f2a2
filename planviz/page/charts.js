// The timeline of workers or streams, and the lifetimes of the temporary buffers.

// Past this many blocks, a chart keeps the largest and says so.
const maxBlocks = 4000;
// The blocks of each chart, by its ID.
const chartBlocks = {};

function drawCharts() {
  drawTimeline();
  drawMemory();
}

function largest(items, size) {
  return items.toSorted((a, b) => size(b) - size(a)).slice(0, maxBlocks);
}

function abridgement(items) {
  return items.length > maxBlocks && `the largest ${numberText(maxBlocks)} of ${numberText(items.length)}`;
}

// Takes fractions of the track. The label shows only where there is room.
function chartBlock({ chart, subject, work, left, width, bottom = 0, height = 1, label, title }) {
  const style = Object.entries({ left, width, bottom, height }).map(([side, share]) => `${side}:${100 * share}%`).join(";");
  const blocks = (chartBlocks[chart] ??= []);
  const element = html(`button.block.${work}.${width > 0.004 && height > 0.08 ? "outlined" : ""}`,
    { style, title, "aria-label": title, tabindex: blocks.length === 0 ? 0 : -1, onclick: () => goTo(subject) }, width > 0.1 && label);
  blocks.push({ element, left, bottom, item: subject.step ?? subject.buffer });
  return element;
}

// Tab stops at one block of each chart; the arrow keys go from there to the others.
function focusBlock(element) {
  element.closest(".chart").querySelector(".block[tabindex='0']").tabIndex = -1;
  element.tabIndex = 0;
  element.focus({ preventScroll: true });
}

function moveAmongBlocks(element, [dx, dy]) {
  const blocks = chartBlocks[element.closest(".chart").id].toSorted((a, b) => a.left - b.left || a.bottom - b.bottom);
  const next = blocks[blocks.findIndex((block) => block.element === element) + dx + dy];
  if (next) focusBlock(next.element);
}

function drawTimeline() {
  if (!profile) {
    fill(byId("timeline"), heading("Timeline"), html("p.faint", {}, "This plan has no times. Program.Profile returns one that has."));
    return;
  }
  const tracks = Map.groupBy(largest(profile.spans, (span) => span.endNs - span.startNs), (span) => span.track);
  const end = profile.spans.reduce((last, span) => Math.max(last, span.endNs), Math.max(profile.elapsedNs, 1));
  const height = Math.max(Math.min(18, Math.floor(130 / tracks.size) - 2), 2);
  const namedEvery = Math.ceil(12 / (height + 2));
  const spanBlock = ({ step: id, startNs, endNs }) => {
    const step = steps[id];
    const name = `${id} ${step.caption.title}`;
    return chartBlock({
      chart: "timeline", subject: { step }, work: step.work, left: startNs / end, width: (endNs - startNs) / end,
      label: height === 18 && name, title: dotted(name, timeText(endNs - startNs)),
    });
  };
  fill(byId("timeline"),
    heading("Timeline", dotted(abridgement(profile.spans), `one run on ${countText(tracks.size, data.track)}`)),
    html("div.plot", {},
      [...tracks].sort(([a], [b]) => a - b).map(([track, spans], i) => [
        html("span.name", { style: `height:${height}px` }, i % namedEvery === 0 && `${data.track} ${track}`),
        html("div.track", {}, spans.map(spanBlock)),
      ]),
      axis("0", timeText(end / 2), timeText(end))));
}

function drawMemory() {
  const { arenaBytes, peakBytes, peakStep } = data.plan;
  const temporaries = buffers.filter((buffer) => buffer.home === "temporary" && buffer.bytes > 0);
  if (temporaries.length === 0) {
    fill(byId("memory"), heading("Buffer lifetimes"), html("p.faint", {}, "This plan needs no temporary buffers."));
    return;
  }
  const plotHeight = 72;
  const lifetime = (buffer) => buffer.lastStep - buffer.firstStep + 1;
  const bufferBlock = (buffer) => chartBlock({
    chart: "memory", subject: { buffer }, work: buffer.writer?.work ?? "",
    left: buffer.firstStep / outerCount, width: lifetime(buffer) / outerCount,
    bottom: buffer.offset / arenaBytes, height: buffer.bytes / arenaBytes,
    label: (plotHeight * buffer.bytes) / arenaBytes >= 17 && dotted(buffer.name, typeText(buffer)),
    title: dotted(buffer.name, typeText(buffer), bytesText(buffer.bytes), `steps ${buffer.firstStep} to ${buffer.lastStep}`),
  });
  const peak = html("button.peak-label", { title: "List the buffers that are alive then (m)", onclick: () => goTo({ peak: true }) }, `peak ${bytesText(peakBytes)} at step ${peakStep}`);
  fill(byId("memory"),
    html("h3", {}, dotted("Buffer lifetimes", abridgement(temporaries)), peak),
    html("div.plot", {},
      html("span.name.range", {}, html("span", {}, bytesText(arenaBytes)), html("span", {}, "0")),
      html("div.track", { style: `height:${plotHeight}px` },
        largest(temporaries, (buffer) => buffer.bytes * lifetime(buffer)).map(bufferBlock),
        html("div.peak", { style: `left:${(100 * (peakStep + 0.5)) / outerCount}%`, onclick: () => goTo({ peak: true }) })),
      axis("step 0", `step ${outerCount - 1}`)));
}

function axis(...labels) {
  return html("div.axis", {}, labels.map((label) => html("span", {}, label)));
}

function aliveAtPeak() {
  const { peakStep } = data.plan;
  const isAlive = ({ home, bytes, firstStep, lastStep }) => home === "temporary" && bytes > 0 && firstStep <= peakStep && peakStep <= lastStep;
  return buffers.filter(isAlive).sort((a, b) => b.bytes - a.bytes);
}

// Lights the selected steps and the buffers that they touch, or the selected buffers. All else is dimmed.
function markCharts(selection) {
  const lit = new Set(stepsOf(selection));
  const touched = [...lit].flatMap(({ reads, writes }) => [...reads, ...writes]).map((id) => buffers[id]);
  for (const buffer of selection?.peak ? aliveAtPeak() : selection?.buffer ? [selection.buffer] : touched) lit.add(buffer);
  const timed = new Set(lit); // a body's steps have no spans of their own
  for (const step of timed) if (step.runner) timed.add(step.runner);
  document.body.classList.toggle("selecting", Boolean(selection));
  for (const [chart, blocks] of Object.entries(chartBlocks)) {
    for (const { element, item } of blocks) element.classList.toggle("selected", (chart === "timeline" ? timed : lit).has(item));
  }
}
