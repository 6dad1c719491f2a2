// Builds the element for each card, and the frame round an open group.

// A step or group that takes this share of the whole stands out.
const hotShare = 0.15;

function cardElement(card) {
  const element = card.open ? headerCard(card) : card.step ? stepCard(card) : card.children ? foldedCard(card) : smallCard(card);
  placeAt(element, card.open ? { ...card.box, height: frameHeader - 4 } : card.box);
  Object.assign(element.dataset, { card: card.id, kind: card.kind });
  element.tabIndex = -1;
  if (card.children) element.ariaExpanded = Boolean(card.open);
  return element;
}

function frameElement(group) {
  return placeAt(html(`div.frame.${frameLook(group)}`, {}), group.box);
}

function frameLook(group) {
  return `${group.kind}.${group.step?.work ?? ""}.${group.depth % 2 === 0 ? "even" : ""}`;
}

function placeAt(element, box) {
  for (const side of ["left", "top", "width", "height"]) element.style[side] = `${box[side]}px`;
  return element;
}

function stepCard(card) {
  const { step } = card;
  const heat = step.cost / greatestCost;
  const scope = ownScope(card);
  return html(`button.card.step.${step.work}`, { style: `--heat:${heat}`, title: dotted(step.written.join(" "), step.scope, step.source) },
    scope && html("span.tag.clipped", {}, scope),
    topLine(card),
    step.caption.note ? html("span.line.note.clipped", {}, step.caption.note) : html("span.line.clipped", {}, step.caption.loop),
    html("span.line.clipped", {}, step.caption.data || "writes nothing"),
    steps.length > 1 && shareBar([[step.work, shareOf(step.cost)]]));
}

function foldedCard(group) {
  const size = group.steps.length > 0 ? countText(group.steps.length, "step") : countText(group.children.length, "item");
  return html("button.card.folded", { title: group.title },
    topLine(group),
    html("span.line.clipped", {}, dotted(size, group.cost > 0 && `${percentText(shareOf(group.cost))} of the ${profile ? "time" : "bytes"}`)),
    shareBar(workShares(group.steps, totalCost)));
}

function headerCard(group) {
  return html(`button.card.header.${frameLook(group)}`, {}, topLine(group));
}

function smallCard(card) {
  const node = card.kind === "node" && nodes.get(card.ref);
  const isEnd = !node || node.op === "Input" || node.op === "Var";
  const look = isEnd ? "end" : node.steps.length === 0 ? "free" : "";
  return html(`button.card.small.${look}.${card.kind}`, { title: card.title },
    html("span.title.clipped", {}, card.title),
    html("span.line.clipped", {}, card.detail));
}

function topLine(card) {
  const isHot = shareOf(card.cost) >= hotShare && card.steps.length < steps.length && !card.open;
  return html("span.top", {},
    card.children && html("i.chevron", {}),
    card.step && html("span.badge", {}, card.step.number),
    html("span.title.clipped", {}, card.step?.caption.title ?? card.title),
    card.kind === "run" && card.ref > 0 && html("span.copies", {}, `×${card.ref}`),
    card.steps.length > 0 && !(card.open && card.step) && html(`span.cost.${isHot ? "hot" : ""}`, {}, costText(card.cost)));
}

// Returns the part of a step's scope that the frames round it do not already show.
function ownScope(card) {
  const framed = [];
  for (let group = card.parent; group?.parent; group = group.parent) {
    if (group.kind === "scope") framed.push(...group.title.split("/"));
  }
  const names = card.step?.scope?.split("/").filter(Boolean) ?? [];
  while (framed.includes(names[0])) framed.splice(framed.indexOf(names.shift()), 1);
  return names.join("/");
}
