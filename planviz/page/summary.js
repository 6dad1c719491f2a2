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
    slowestLayer(sets.layers[0]),
    data.peak && strip(),
    html("div.tables", {},
      html("section", { id: "by-op" }, heading(`${measure} by op`, columns), setTable(sets.ops.slice(0, maxListed))),
      html("section", { id: "by-scope" }, heading(`${measure} by scope`, columns), scopeTable())));
}

function slowestLayer(layer) {
  const ranked = costliest(layer.steps);
  const row = (step) => html(`button.${step.work}`, { onclick: () => goTo({ step }) },
    html("span.badge", {}, `${step.id}`),
    html("b.clipped", {}, step.caption.note ?? step.caption.title),
    html("span.clipped", {}, step.pace && causeOf(step)),
    html("span.amount", {}, costText(step.cost)),
    step.pace && meter(step.pace.share));
  return html("section", { id: "slowest" },
    html("p.faint", {}, profile ? "Slowest layer" : "Largest layer. This plan has no times; Program.Profile returns one that has."),
    html("h2", {}, html("bdi.clipped", {}, layer.title), html("span.faint.clipped", {}, opText(ranked[0])),
      html("span.total", {}, dotted(costText(layer.cost), percentText(shareOf(layer.cost))))),
    html("div.ranking", {}, ranked.slice(0, maxLayerSteps).sort((a, b) => a.id - b.id).map(row)));
}

// Each step is as wide as its time and as high as its share of the peak, so the gap above it is what could be won.
function strip() {
  const shown = new Set(largest(steps, (step) => step.cost));
  let left = 0;
  const blocks = steps.map((step) => {
    const width = shareOf(step.cost);
    left += width;
    return shown.has(step) && chartBlock({
      chart: "strip", subject: { step }, work: step.work, left: left - width, width, height: Math.max(step.pace.share, 0.04),
      label: step.pace.share > 0.25 && layerTitle(step).split("/").at(-1),
      title: dotted(`${step.id} ${step.caption.title}`, layerTitle(step), timeText(step.cost), `${percentText(step.pace.share)} of peak`, causeOf(step)),
    });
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
    const name = html("span.clipped", {}, html("b", {}, html("bdi", {}, layer.title)), html("span.faint", {}, opText(step)));
    const element = setRow(layer, layers[0].cost, name, () => goTo(layer.steps.length > 1 ? { set: layer } : { step }));
    const cause = dotted(step.pace && step.caption.note, causeOf(step));
    if (cause) element.append(html("span.cause.clipped.faint", {}, cause));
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

function planFacts() {
  const weights = [...Map.groupBy(buffers.filter(isWeight), (buffer) => buffer.dtype)].map(([dtype, some]) => [dtype, sum(some, (buffer) => buffer.bytes)]);
  const channelsLast = buffers.filter((buffer) => buffer.layout).length;
  const trait = (set) => set.steps.length > 0 && link({ set }, dotted(countText(set.steps.length, "step"), costText(set.cost), percentText(shareOf(set.cost))));
  return factTable({
    lengths: dotted(...Object.entries(data.plan.lengths ?? {}).map(([name, length]) => `${name}\u00a0=\u00a0${numberText(length)}`)),
    weights: dotted(...weights.sort((a, b) => b[1] - a[1]).map(([dtype, bytes]) => `${bytesText(bytes)}\u00a0${dtype}`)),
    layout: channelsLast > 0 && `${countText(channelsLast, "buffer")} channels last`,
    ...Object.fromEntries(Object.values(sets.traits).map((set) => [set.title, trait(set)])),
  }, "This plan");
}
