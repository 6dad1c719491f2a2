// The summary: the slowest layer, every step against the device's peak, and the cost by op and by scope.

// The table of scopes opens with about this many rows.
const scopeRows = 12;
const maxLayerSteps = 4;

function drawSummary() {
  if (steps.length === 0) {
    fill(byId("summary"), html("p.faint", {}, "This plan has no steps."));
    return;
  }
  const columns = data.peak && "share of peak";
  const measure = profile ? "Time" : "Bytes";
  fill(byId("summary"),
    layerCard("slowest", profile ? "Slowest layer" : "Largest layer. This plan has no times; Program.Profile returns one that has.", sets.layers[0]),
    data.peak && [laggard(), strip()],
    html("div.tables", {},
      html("section", { id: "by-op" }, heading(`${measure} by op`, columns), setTable(sets.ops.slice(0, maxRanked)), planFacts()),
      html("section", { id: "by-scope" }, heading(`${measure} by scope`, columns), scopeTable())));
}

// Shows the layer that would gain most by running at the peak, if it is far below that and not the slowest.
function laggard() {
  const loss = (layer) => layer.cost * (1 - layer.share);
  const [layer] = sets.foldedLayers.filter(({ share }) => share < boundShare).sort((a, b) => loss(b) - loss(a));
  const isNews = layer && shareOf(loss(layer)) >= 0.02 && !layer.steps.includes(sets.layers[0].steps[0]);
  return isNews && layerCard("laggard", "Most time lost below the peak", layer, 1);
}

function layerCard(id, title, layer, mostSteps = maxLayerSteps) {
  const ranked = costliest(layer.steps);
  const row = (step) => html(`button.${step.work}`, { onclick: () => goTo({ step }) },
    html("span.badge", {}, step.number),
    html("b.clipped", {}, step.caption.note ?? step.caption.title),
    html("span.clipped", {}, step.pace && causeOf(step)),
    html("span.amount", {}, dotted(layer.steps.length > mostSteps && `1 of ${countText(layer.steps.length, "step")}`, costText(step.cost))),
    step.pace && meter(step.pace.share));
  return html("section.layer", { id },
    html("p.faint", {}, title),
    html("h2", {}, pathText(layer.title), html("span.faint.clipped", {}, opText(ranked[0])),
      html("span.total", {}, dotted(costText(layer.cost), percentText(shareOf(layer.cost))))),
    html("div.ranking", {}, ranked.slice(0, mostSteps).sort((a, b) => a.id - b.id).map(row)));
}

// The end of a path tells the most, so its start is what is cut short.
function pathText(path) {
  return html("b.path.clipped", {}, html("bdi", {}, path));
}

// Each step is as wide as its time and as high as its share of the peak, so the gap above it is what could be won.
function strip() {
  const shown = new Set(largest(steps, (step) => step.cost));
  let end = 0;
  const blocks = stepsInOrder.map((step) => {
    const [left, width, { share }] = [end, shareOf(step.cost), step.pace];
    end += width;
    const title = dotted(`${step.number} ${step.caption.title}`, layerTitle(step), timeText(step.cost), `${percentText(share)} of peak`, causeOf(step));
    const gap = html("i.gap", { style: `left:${100 * left}%;width:${100 * width}%`, title, onclick: () => goTo({ step }) });
    const label = share > 0.25 && layerTitle(step).split("/").at(-1);
    return shown.has(step) && [
      share < boundShare && gap,
      chartBlock({ chart: "strip", subject: { step }, work: step.work, left, width, height: Math.max(share, 0.04), label, title }),
    ];
  });
  const { gflopPerSecond, gbPerSecond } = data.peak;
  return html("section.chart", { id: "strip" },
    heading("Every step, as wide as its time", `peak: ${threeDigits(gflopPerSecond)} GFLOP/s or ${threeDigits(gbPerSecond)} GB/s, whichever is nearer`),
    html("div.plot", {}, html("span.name.range", {}, html("span", {}, "peak"), html("span", {}, "0")), html("div.track", {}, blocks)));
}

// Shows a share of the peak.
function meter(share) {
  const grade = share >= boundShare ? "good" : share >= boundShare / 2 ? "fair" : "poor";
  return html(`span.meter.${grade}`, { style: `--share:${Math.min(share, 1)}`, title: "Share of the device's peak" }, percentText(share));
}

function setRow(set, most, name, onclick = () => goTo({ set })) {
  return html("button", { "data-set": set.id, title: set.title, onclick },
    name,
    shareBar(workShares(set.steps, most)),
    html("span.amount", {}, costText(set.cost)),
    html("span.amount.faint", {}, percentText(shareOf(set.cost))),
    data.peak && meter(set.share));
}

function setTable(someSets) {
  const name = (set) => html("span.clipped", {}, html("b", {}, set.title), html("span.faint", {}, countText(set.steps.length, "step")));
  return html("div.ranking.sets", {}, someSets.map((set) => setRow(set, someSets[0].cost, name(set))));
}

function layerRanking(layers) {
  const row = (layer) => {
    const [step] = costliest(layer.steps);
    const element = setRow(layer, layers[0].cost, pathText(layer.title), () => goTo(layer.steps.length > 1 ? { set: layer } : { step }));
    const words = dotted(opText(step), step.caption.note, step.pace && causeOf(step));
    element.append(html("span.cause.faint", {}, words));
    return element;
  };
  return html("div.ranking.sets", {}, layers.map(row));
}

// A click on a scope selects it, and opens or closes it. The costliest start open.
function scopeTable() {
  const top = sets.scopes.children;
  if (top.length === 0) return html("p.faint", {}, "No step has a scope. They come from Graph.Scope, or from the names of an ONNX model's nodes.");
  const shown = (scopes, depth = 0) => scopes.slice(0, maxListed).flatMap((set) => [{ set, depth }, ...(set.open ? shown(set.children, depth + 1) : [])]);
  for (let closed; (closed = shown(top).map(({ set }) => set).filter((set) => !set.open && set.children.length > 0)).length > 0; ) {
    const [next] = costliest(closed);
    if (shown(top).length + next.children.length > scopeRows) break;
    next.open = true;
  }
  const table = html("div.ranking.sets", {});
  const row = ({ set, depth }) => {
    const name = html("span.scope", { style: `--depth:${depth}` },
      html("i.chevron", {}), html("b.clipped", {}, html("bdi", {}, set.name)), set.copies && html("span.copies", {}, `×${set.copies}`));
    const element = setRow(set, top[0].cost, name, () => {
      set.open = !set.open;
      draw();
      table.querySelector(`[data-set="${set.id}"]`).focus();
      goTo({ set });
    });
    if (set.children.length > 0) element.ariaExpanded = Boolean(set.open);
    return element;
  };
  const draw = () => fill(table, shown(top).map(row));
  return draw();
}

function lengthText([name, planned]) {
  const { trueLengths = {} } = data.plan;
  if (!Object.hasOwn(trueLengths, name) || trueLengths[name] === planned) return `${name}\u00a0=\u00a0${numberText(planned)}`;
  return `${name}\u00a0=\u00a0${numberText(trueLengths[name])} at run time, padded to ${numberText(planned)}`;
}

function planFacts() {
  const weights = [...Map.groupBy(buffers.filter(isWeight), (buffer) => buffer.dtype)].map(([dtype, some]) => [dtype, sum(some, (buffer) => buffer.bytes)]);
  const channelsLast = buffers.filter((buffer) => buffer.layout).length;
  const trait = (set) => set.steps.length > 0 && link({ set }, dotted(countText(set.steps.length, "step"), costText(set.cost), percentText(shareOf(set.cost))));
  return factTable({
    lengths: dotted(...Object.entries(data.plan.lengths ?? {}).map(lengthText)),
    weights: dotted(...weights.sort((a, b) => b[1] - a[1]).map(([dtype, bytes]) => `${bytesText(bytes)}\u00a0${dtype}`)),
    bodies: steps.filter((step) => step.bodies.length > 0).slice(0, maxRanked).map((step) =>
      html("p", {}, stepLink(step), ` ${step.caption.loop}`)),
    layout: channelsLast > 0 && `${countText(channelsLast, "buffer")} channels last`,
    ...Object.fromEntries(Object.values(sets.traits).map((set) => [set.title, trait(set)])),
  }, "This plan");
}
