// Turns each group's rows and columns into positions, for what is unfolded now.

const cardHeights = { step: 68, fused: 68, scope: 48, run: 48, body: 48, input: 40, output: 40, node: 38 };
const frameSide = 9;
const frameFoot = 14;
const frameHeader = 34;

// Gives every card that can be seen a box.
function arrange(root) {
  measure(root);
  position(root, 0, 0);
}

function measure(card) {
  card.box = { width: card.width, height: cardHeights[card.kind] };
  if (!card.open || !card.children) return;
  card.children.forEach(measure);
  card.spacing = spacedColumns(card);

  const heights = [];
  for (const { row, box } of card.children) heights[row] = Math.max(heights[row] ?? 0, box.height);
  const gap = card.kind === "fused" ? 20 : 34;
  const tagged = card.children.some((child) => child.row === 0 && !child.open && ownScope(child));
  let top = card.parent ? frameHeader + (tagged ? 12 : 0) : 0;
  card.rows = Array.from(heights, (height = 0) => {
    top += height + gap;
    return { top: top - height - gap, bottom: top - gap };
  });
  card.box = { width: Math.max(card.spacing.width + (card.parent ? 2 * frameSide : 0), card.width), height: top - gap + (card.parent ? frameFoot : 0) };
}

function position(card, left, top) {
  const { box } = card;
  Object.assign(box, { left, top, centre: left + box.width / 2, bottom: top + box.height });
  if (!card.open) return;
  for (const child of card.children ?? []) {
    const [rowTop, rowBottom] = rowAt(card, child.row);
    position(child, columnAt(card, child.column) - child.box.width / 2, (rowTop + rowBottom - child.box.height) / 2);
  }
}

function columnAt(group, column) {
  return group.box.centre - group.spacing.width / 2 + group.spacing.xs[column];
}

function rowAt(group, row) {
  return [group.box.top + group.rows[row].top, group.box.top + group.rows[row].bottom];
}
