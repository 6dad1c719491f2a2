// Gathers steps into the sets that a person tuning a model asks about, and judges how well each runs.

// A layer is the steps of one op in the source, such as the three of a convolution by Winograd's method.
// A folded layer is those of that op in each of some repeated scopes.
const sets = { all: [], ops: [], layers: [], foldedLayers: [], scopes: null, traits: {} };

// A step that reaches this share of a peak is held back by it.
const boundShare = 0.6;
// Only the caches give more than this share of the memory's bandwidth.
const cachedShare = 1.25;
// A step that is quicker than this, or moves less, spends much of its time starting.
const briefNanos = 20e3;
const fewBytes = 4096;
// A product with shorter sums than this does little arithmetic for each result.
const fewTerms = 48;

function gatherSets() {
  for (const step of steps) step.pace = data.peak && paceOf(step);
  sets.ops = groupedSets(chiefOp, chiefOp);
  sets.scopes = scopeSet(data.scopes, "");
  sets.layers = groupedSets((step) => [step.scope, step.source, opText(step), step.work === "matmul" && step.chief], layerTitle);
  // An ONNX node's source is its name, which starts with its scope.
  const place = (step) => [step.foldedScope, step.source?.replace(step.scope, ""), opText(step)];
  sets.foldedLayers = groupedSets(place, (step) => step.foldedScope || layerTitle(step));
  const traits = {
    transposes: (step) => step.transposes || step.loops?.some((loop) => loop.vectors === "tiles"),
    Winograd: (step) => step.phases?.some((phase) => phase.startsWith("Winograd")),
    "no machine code": (step) => step.emitterNote && step.emitter === "portable",
  };
  for (const [title, has] of Object.entries(traits)) sets.traits[title] = newSet(title, steps.filter(has));
}

function groupedSets(key, title) {
  const groups = Map.groupBy(steps, (step) => JSON.stringify(key(step)));
  return costliest([...groups.values()].map((some) => newSet(title(some[0]), some)));
}

// Its share is the mean of its steps' shares of the peak, weighted by their times.
function newSet(title, someSteps) {
  const cost = costOf(someSteps);
  const share = data.peak ? sum(someSteps, (step) => step.cost * step.pace.share) / Math.max(cost, 1) : undefined;
  const set = { id: sets.all.length, title, steps: someSteps, cost, share };
  sets.all.push(set);
  return set;
}

// A scope with nothing but one other is joined to it.
function scopeSet({ title, copies, steps: own = [], children = [] }, above) {
  const [only] = children;
  if (title && !copies && own.length === 0 && children.length === 1) return scopeSet({ ...only, title: `${title}/${only.title}` }, above);
  const path = above ? `${above}/${title}` : title;
  const inner = children.map((child) => scopeSet(child, path));
  const ownSteps = own.map((id) => steps[id]);
  for (const step of ownSteps) step.foldedScope = path;
  const set = newSet(path, [...ownSteps, ...inner.flatMap((child) => child.steps)]);
  if (inner.length > 0 && own.length > 0) {
    inner.push(Object.assign(newSet(path ? `${path} itself` : "outside any scope", ownSteps), { name: path ? "(itself)" : "(no scope)", children: [] }));
  }
  return Object.assign(set, { name: title, copies, children: costliest(inner) });
}

function chiefOp(step) {
  const chief = nodes.get(step.chief);
  if (step.checks && step.bodies.length === 0) return "Check";
  return chief && step.written.length > 0 ? (chief.written ?? chief.op) : "Copy";
}

function layerTitle(step) {
  return step.scope || step.source || `step ${step.number}`;
}

// Describes a step's chief op by its shapes, as "Conv 3×3, 64 → 256 channels".
function opText(step) {
  const chief = nodes.get(step.chief);
  const [x, kernel] = (chief?.operands ?? []).map((operand) => operand.shape);
  if (step.bodies.length > 0) return `${step.routine}: ${step.caption.loop}`;
  if (chief?.op === "Conv" && kernel) {
    const depthwise = kernel[1] === 1 && x[1] > 1 ? " depthwise" : "";
    return `${chiefOp(step)} ${kernel.slice(2).join("×")}${depthwise}, ${x[1]} → ${chief.shape[1]} channels, to ${chief.shape.slice(2).join("×")}`;
  }
  if (chief?.op === "MatMul" && kernel) return `${chiefOp(step)} ${listText(x)} × ${listText(kernel)}`;
  return chief ? `${chiefOp(step)} ${listText(chief.shape)}` : chiefOp(step);
}

function paceOf({ time, bodies }) {
  if (bodies.length > 0) return { arithmetic: 0, bandwidth: 0, share: 0 };
  const arithmetic = time.gflopPerSecond / data.peak.gflopPerSecond;
  const bandwidth = time.gbPerSecond / data.peak.gbPerSecond;
  return { arithmetic, bandwidth, share: Math.min(Math.max(arithmetic, bandwidth), 1) };
}

function isWeight({ home }) {
  return home === "constant" || home === "variable";
}

// Returns how long each worker or stream gave to a step.
function trackTimes(step) {
  const tracks = Map.groupBy(step.spans, (span) => span.track);
  return new Map([...tracks].map(([track, spans]) => [track, sum(spans, (span) => span.endNs - span.startNs)]));
}

// Gives the likeliest reason that a step with a pace is no quicker.
function causeOf(step) {
  const { pace, cost, bytes } = step;
  const weights = sum(step.reads.map((id) => buffers[id]).filter(isWeight), (buffer) => buffer.bytes);
  const results = sum(step.writes.map((id) => buffers[id]).filter(({ home }) => home === "result"), (buffer) => buffer.bytes);
  const traffic = weights <= bytes && weights > bytes / 2 ? `reads ${bytesText(weights)} of weights` : `moves ${bytesText(bytes)}`;
  const times = [...trackTimes(step).values()];
  const hasCompany = /\d workers/.test(data.plan.device);
  if (step.bodies.length > 0) return "starting its bodies' steps, and timing them";
  if (step.runs === 0) return "it did not run";
  const repeats = step.runs > 1 ? `, ${numberText(step.runs)} times over` : "";
  if (pace.share >= boundShare && bytes >= fewBytes) {
    if (pace.arithmetic >= Math.min(pace.bandwidth, boundShare)) return "bound by arithmetic";
    return `bound by bandwidth: ${traffic}${pace.bandwidth > cachedShare ? ", cached" : ""}${repeats}`;
  }
  if (step.emitterNote && step.emitter === "portable") return `no machine code: ${step.emitterNote}`;
  if (cost / step.runs < briefNanos) return `too small to get up to speed${repeats}`;
  if (results > bytes / 3) return `writes ${bytesText(results)} of results, which is slow if their memory is new`;
  if (hasCompany && step.chunks === 1) return "one chunk, so one worker does it all";
  if (hasCompany && times.length === 1) return "one worker took all its chunks";
  if (hasCompany && Math.min(...times) < cost / 2) return "its workers finish unevenly";
  if (sets.traits.transposes.steps.includes(step)) return `transposes as it ${traffic}`;
  const terms = step.work === "matmul" && step.loops[0].inner && step.loops[0].tad.length;
  if (terms && terms < fewTerms) return `each sum has only ${countText(terms, "term")}, so loading and storing dominate`;
  return pace.arithmetic > pace.bandwidth ? "below the peak of arithmetic" : `below the peak of bandwidth: ${traffic}`;
}
