// The plan's facts, indexed. A step's cost is its time if the plan was profiled, and otherwise the bytes it moves.

const data = JSON.parse(byId("data").textContent);
const { steps, buffers, profile } = data.plan;
const nodes = new Map(data.plan.nodes.map((node) => [node.id, { ...node, users: [], steps: [] }]));

const workNames = {
  matmul: "product",
  reduction: "reduction",
  elementwise: "elementwise",
  move: "copy or gather",
  check: "check",
  host: "loop, branch or host call",
};

for (const node of nodes.values()) {
  node.operands = [...(node.args ?? []), ...(node.picks ?? [])].map((id) => nodes.get(id)).filter(Boolean);
  for (const operand of new Set(node.operands)) operand.users.push(node);
}
for (const step of steps) {
  step.caption = data.captions[step.id];
  Object.assign(step, { bodies: [], ...data.listed[step.id] });
  step.runs ??= 1;
  step.inner = step.bodies.flatMap((body) => body.steps.map((id) => Object.assign(steps[id], { runner: step, body, runs: body.runs })));
  // The cost of a step that has bodies is what their steps leave over.
  if (profile) step.cost = Math.max(step.time.elapsedNs - sum(step.inner, (inner) => inner.time.elapsedNs), 0);
  else step.cost = step.inner.length > 0 ? 0 : step.bytes * Math.max(step.runs, 1);
  step.spans = [];
  for (const id of step.nodes) nodes.get(id)?.steps.push(step);
  for (const id of step.writes) buffers[id].writer ??= step;
}
for (const span of profile?.spans ?? []) steps[span.step].spans.push(span);
// A composite is computed wherever its parts are, and a mere name wherever its operand is.
for (const node of nodes.values()) {
  if (["Identity", "Final", "Yield"].includes(node.op) && node.steps.length === 0) node.steps = [...(node.operands[0]?.steps ?? [])];
  const whole = nodes.get(node.partOf);
  if (whole) whole.steps = [...new Set([...whole.steps, ...node.steps])].sort((a, b) => a.id - b.id);
}

// The steps in the order of the plan's text, where those of a body follow the one that runs it.
const stepsInOrder = steps.filter((step) => !step.runner).flatMap(withInner);
const outerCount = steps.length - steps.filter((step) => step.runner).length;
const totalCost = costOf(steps);
const greatestCost = steps.reduce((most, step) => Math.max(most, step.cost), 1);

function sum(items, amount) {
  return items.reduce((total, item) => total + amount(item), 0);
}

function withInner(step) {
  return [step, ...step.inner.flatMap(withInner)];
}

function costOf(someSteps) {
  return sum(someSteps, (step) => step.cost);
}

function costliest(items) {
  return items.toSorted((a, b) => b.cost - a.cost);
}

function costText(cost) {
  return profile ? timeText(cost) : bytesText(cost);
}

function shareOf(cost) {
  return cost / Math.max(totalCost, 1);
}

// Returns [kind of work, fraction of whole] pairs, largest first, less those too small to see.
function workShares(someSteps, whole) {
  return Object.keys(workNames)
    .map((work) => [work, costOf(someSteps.filter((step) => step.work === work)) / Math.max(whole, 1)])
    .sort((a, b) => b[1] - a[1])
    .filter(([, share], _, [[, most]]) => share > most / 200);
}

function nodeTitle(node) {
  return node.name || node.value || opOf(node);
}

function opOf(node) {
  return node.composite ?? (node.op === "Identity" ? (node.written ?? node.op) : node.op);
}

// Gives each card its parent, its steps and, for a run, a title. Cards are listed by ID.
function indexedDiagram({ root, arrows }) {
  const cards = [];
  const visit = (card, parent) => {
    cards[card.id] = Object.assign(card, { parent, depth: parent ? parent.depth + 1 : 0 });
    card.children?.forEach((child) => visit(child, card));
    card.step = card.kind === "step" || card.kind === "fused" ? steps[card.ref] : undefined;
    card.steps = card.step ? [card.step] : [...new Set(card.children?.flatMap((child) => child.steps))];
    card.cost = costOf(card.steps);
    card.scope = card.kind === "scope" ? card.title : (card.step?.scope ?? "");
    if (card.kind === "run") card.title ??= runTitle(card);
  };
  visit(root, null);
  root.open = true;
  return { root, arrows, cards, groups: cards.filter((card) => card.children && card !== root) };
}

// Names a run by the scopes at its ends, or else by its steps.
function runTitle(run) {
  const members = (card) => (card.kind === "run" ? card.children.flatMap(members) : card);
  const scopes = members(run).filter((member) => member.kind === "scope");
  if (scopes.length > 1 && 2 * sum(scopes, (scope) => scope.steps.length) > run.steps.length) {
    return `${scopes[0].title} … ${scopes.at(-1).title}`;
  }
  if (run.steps.length === 0) return `${run.children[0].title} … ${run.children.at(-1).title}`;
  const numbers = run.steps.map((step) => step.number).sort(new Intl.Collator("en", { numeric: true }).compare);
  return numbers.length === 1 ? `step ${numbers[0]}` : `steps ${numbers[0]} … ${numbers.at(-1)}`;
}

// Returns the card itself if it can be seen, and otherwise the outermost folded group that hides it.
function shownAs(card) {
  let shown = card;
  for (let group = card.parent; group; group = group.parent) {
    if (!group.open) shown = group;
  }
  return shown;
}

function isWithin(card, group) {
  while (card && card !== group) card = card.parent;
  return Boolean(card);
}

// Lists what can be seen within a group, each open group before its contents.
function shownIn(group) {
  return (group.children ?? []).flatMap((child) => (child.open ? [child, ...shownIn(child)] : child));
}
