// Draws how a loop's TADs cut its operand, and how chunks of them are shared out.

const sheet = { left: 16, top: 15, width: 208, height: 76 };

const vectorNotes = {
  along: "A vector lies along one TAD.",
  across: "A vector lies across TADs, one to a lane.",
  tiles: "Vectors move tiles, which are transposed.",
};

function tadDrawings(step, loop) {
  const { tad, vectors } = loop;
  const isColumn = tad.count > 1 && Math.abs(tad.strides.at(-1)) > 1;
  const layout = `Shape ${listText(tad.shape)}, strides ${listText(tad.strides)}${tad.axes ? `, axes ${listText(tad.axes)}` : ""}.`;
  const deep = loop.deep ? `Each element reduces ${numberText(loop.deep[0])} more.` : "";
  const sharing = loop.chunk ? chunkNote(loop) : `${step.sharing}.`;
  return html("div.drawings", {},
    html("figure", {}, tadSheet(loop, isColumn), html("figcaption", {}, [layout, deep, vectorNotes[vectors]].join(" "))),
    html("figure", {}, chunkSheet(step, loop, isColumn), html("figcaption", {}, [sharing, trackNote(step)].join(" "))));
}

// The first TAD is solid, and an outline shows one vector. Long sides show only their first few cells.
function tadSheet({ tad, vectors }, isColumn) {
  const [columns, rows] = isColumn ? [tad.count, tad.length] : [tad.length, tad.count];
  const across = Math.min(columns, 16);
  const down = Math.min(rows, 6);
  const width = Math.min(sheet.width / across, 26);
  const height = Math.min(sheet.height / down, 19);
  const cells = [];
  for (let row = 0; row < down; row++) {
    for (let column = 0; column < across; column++) {
      const number = isColumn ? column : row;
      const [gapX, gapY] = isColumn ? [2.5, 0.7] : [0.7, 2.5];
      cells.push(tile(shade(number), column * width, row * height, width - gapX, height - gapY));
    }
  }
  const lanes = 4;
  const liesDown = (vectors === "across") !== isColumn;
  const wide = vectors === "tiles" || !liesDown ? Math.min(lanes, across) : 1;
  const high = vectors === "tiles" || liesDown ? Math.min(lanes, down) : 1;
  cells.push(tile("lanes", -1, -1, wide * width + 0.5, high * height + 0.5));
  const sides = [countText(tad.count, "TAD"), `${numberText(tad.length)} long`];
  return labelledSheet(cells, isColumn ? sides : sides.reverse(), down * height);
}

// The outer loops as a rectangle: the last goes across, and the others down. A GPU's blocks are drawn as bands.
function chunkSheet(step, { outer, inner, chunk }, isColumn) {
  const cuts = chunk ? outer.map((length, axis) => length / chunk[axis]) : [Math.max(step.chunks, 1)];
  const liesDown = cuts.length === 1 && Boolean(inner) && !isColumn;
  const others = cuts.slice(0, -1);
  const rest = others.length === 1 ? others[0] : others.reduce((product, cut) => product * Math.ceil(cut), 1);
  const last = cuts.at(-1) ?? 1;
  const [across, down] = liesDown ? [1, Math.min(last, 24)] : [Math.min(last, 48), Math.min(rest, 24)];
  const width = sheet.width / across;
  const height = sheet.height / down;
  const tiles = [];
  for (let row = 0; row < down; row++) {
    for (let column = 0; column < across; column++) {
      const [partX, partY] = [Math.min(across - column, 1), Math.min(down - row, 1)];
      tiles.push(tile(across * down > 1 ? shade(row + column) : "alternate", column * width, row * height, partX * width - 1, partY * height - 1));
    }
  }
  const sides = [outer.slice(-1), outer.slice(0, -1)].map((lengths) => (chunk ? lengths.map(numberText).join(" × ") : ""));
  return labelledSheet(tiles, liesDown ? sides.reverse() : sides, sheet.height);
}

function shade(number) {
  return number === 0 ? "first" : number % 2 === 0 ? "alternate" : "";
}

function tile(look, x, y, width, height) {
  return svg(`rect.${look}`, { x: sheet.left + x, y: sheet.top + y, width: Math.max(width, 0.5), height: Math.max(height, 0.5), rx: 1.5 });
}

function labelledSheet(shapes, [across, down], height) {
  const middle = sheet.top + Math.max(height, 50) / 2;
  return svg("svg", { viewBox: `0 0 ${sheet.left + sheet.width} ${sheet.top + sheet.height}`, "aria-hidden": true },
    shapes,
    svg("text", { x: sheet.left, y: 9 }, across),
    svg("text", { transform: `translate(9 ${middle}) rotate(-90)`, "text-anchor": "middle" }, down));
}

function chunkNote({ outer, inner, chunk }) {
  const count = outer.reduce((product, length, axis) => product * Math.ceil(length / chunk[axis]), 1);
  if (count === 1) return "One chunk, so one worker does it all.";
  return `Workers take ${numberText(count)} chunks of ${chunk.map(numberText).join(" × ")} ${inner ? "TADs" : "elements"}.`;
}

// Says who really did the work in the profiled run.
function trackNote(step) {
  const tracks = trackTimes(step);
  const times = [...tracks.values()];
  if (tracks.size === 0) return "";
  if (tracks.size === 1) return `It ran on ${data.track} ${step.spans[0].track}.`;
  const range = new Set([Math.min(...times), Math.max(...times)].map(timeText));
  return `In this run, ${countText(tracks.size, data.track)} spent ${[...range].join(" to ")} each.`;
}
