"use strict";
// Three small plots, drawn as SVG. Text always goes in as text nodes, never as markup.

const PLOT = { height: 300, left: 52, right: 14, top: 10, bottom: 40 };
const DASHES = ["", "7 3", "2 3", "9 3 2 3", "4 4", "12 3", "1 5"];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const withUnit = ([title, unit]) => (unit ? `${title} (${unit})` : title);
function digits(value) {
  const size = Math.abs(value);
  return size && (size < 1e-3 || size >= 1e6) ? value.toExponential() : String(value);
}

// A scale maps values to the pixels from `from` to `to`, and suggests its ticks.
function linearScale(values, from, to) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const margin = 0.06 * (most - least) || 0.5;
  const [low, high] = [least - margin, most + margin];
  const decade = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = decade * [1, 2, 5, 10].find(factor => (high - low) / (decade * factor) <= 6);
  const ticks = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) ticks.push(+(n * step).toPrecision(10));
  const at = value => from + ((Math.min(Math.max(value, low), high) - low) / (high - low)) * (to - from);
  return { at, ticks };
}

// Zero has no logarithm, so it gets a place of its own at the start of the axis.
function logScale(values, from, to) {
  const positive = values.filter(value => value > 0);
  if (!positive.length) return { at: () => (from + to) / 2, ticks: [0] };
  const hasZero = positive.length < values.length;
  const powers = linearScale(positive.map(Math.log10), from + (to - from) * 0.2 * hasZero, to);
  const [low, high] = [Math.min(...positive), Math.max(...positive)];
  const decades = Math.log10(high / low);
  let ticks = low === high ? [low] : linearScale(positive, from, to).ticks;
  if (decades > 0.8) {
    ticks = [];
    for (let n = Math.floor(Math.log10(low)); n <= Math.log10(high) + 1; n += Math.ceil(decades / 5))
      for (const factor of decades < 2.2 ? [1, 2, 5] : [1]) ticks.push(Number(`${factor}e${n}`));
  }
  const slack = (high / low) ** 0.06;
  ticks = ticks.filter(tick => tick >= low / slack && tick <= high * slack);
  return {
    at: value => (value > 0 ? powers.at(Math.log10(value)) : from + (to - from) * 0.03 * hasZero),
    ticks: hasZero ? [0, ...ticks] : ticks,
  };
}

// Errors span decades; rewards and rates do not.
const scaleFor = unit => (unit === "m" ? logScale : linearScale);

function axes(width, x, y, xTitle, yTitle) {
  const { height, left, right, top, bottom } = PLOT;
  const plot = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${yTitle} against ${xTitle}` });
  for (const tick of x.ticks) {
    plot.append(
      svg("path", { class: "rule", d: `M${x.at(tick)} ${top}V${height - bottom}` }),
      svg("text", { x: x.at(tick), y: height - bottom + 15, "text-anchor": "middle" }, digits(tick)),
    );
  }
  for (const tick of y.ticks) {
    plot.append(
      svg("path", { class: "rule", d: `M${left} ${y.at(tick)}H${width - right}` }),
      svg("text", { x: left - 5, y: y.at(tick) + 4, "text-anchor": "end" }, digits(tick)),
    );
  }
  const middle = (top + height - bottom) / 2;
  plot.append(
    svg("text", { x: (left + width - right) / 2, y: height - 6, "text-anchor": "middle" }, xTitle),
    svg("text", { transform: `translate(11 ${middle}) rotate(-90)`, "text-anchor": "middle" }, yTitle),
  );
  return plot;
}

// An agent's line has its track's colour, and a dash of its own within the track.
function lineStyle(board, row) {
  const place = board.rows.filter(other => other.track === row.track).indexOf(row);
  return { class: `line t${row.track}`, "stroke-dasharray": DASHES[(place + 2 * row.bound) % DASHES.length] };
}

function distributionPlot(board, percentiles, chosen, width) {
  const values = board.rows.flatMap(row => row.spread);
  const x = scaleFor(board.outcome[1])(values, PLOT.left, width - PLOT.right);
  const y = linearScale([0, 100], PLOT.height - PLOT.bottom, PLOT.top);
  const plot = axes(width, x, y, withUnit(board.outcome), "share at or below (%)");
  for (const row of board.rows) {
    const points = row.spread.map((value, i) => `${x.at(value)},${y.at(percentiles[i])}`).join(" ");
    const line = svg("polyline", { ...lineStyle(board, row), points }, svg("title", {}, row.label));
    line.classList.toggle("faint", !chosen.has(row));
    plot.append(line);
  }
  return plot;
}

function costPlot(board, quantity, cost, costTitle, width) {
  const rows = board.rows.filter(row => row.values[quantity]);
  const rivals = rows.filter(row => !row.bound);
  const [title, unit] = board.axes[quantity];
  const x = logScale(rivals.map(row => row.values[cost][0]), PLOT.left, width - PLOT.right);
  const y = scaleFor(unit)(rows.map(row => row.values[quantity][0]), PLOT.height - PLOT.bottom, PLOT.top);
  const plot = axes(width, x, y, costTitle, withUnit([title + (unit === "m" && title !== "RMSE" ? " error" : ""), unit]));
  const marks = [];
  for (const row of rows) {
    const [value, low, high] = row.values[quantity];
    const tip = svg("title", {}, `${row.label}: ${digits(value)} ${unit}`);
    if (row.bound) {
      const d = `M${PLOT.left} ${y.at(value)}H${width - PLOT.right}`;
      plot.append(svg("path", { ...lineStyle(board, row), d }, tip));
      marks.push({ text: `${row.label} (bound)`, x: width / 2, y: y.at(value) - 8 });
      continue;
    }
    const [cx, cy] = [x.at(row.values[cost][0]), y.at(value)];
    if (low !== undefined) {
      const d = `M${cx} ${y.at(low ?? -Infinity)}V${y.at(high ?? Infinity)}`;
      plot.append(svg("path", { class: `line thin t${row.track}`, d }));
    }
    plot.append(svg("circle", { class: `dot t${row.track}`, cx, cy, r: 4 }, tip));
    marks.push({ text: row.label, x: cx, y: cy });
  }
  nameMarks(plot, marks, width);
  return plot;
}

// Puts each name at the nearest place that covers no mark and no other name.
function nameMarks(plot, marks, width) {
  const [letter, line] = [6.4, 12];
  const taken = marks.map(mark => ({ x: mark.x - 4, y: mark.y, width: 8 }));
  const clash = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && Math.abs(a.y - b.y) < line - 1;
  for (const mark of marks) {
    const text = mark.text.length > 24 ? `…${mark.text.slice(-23)}` : mark.text;
    const size = letter * text.length;
    const places = [0, -6, 6, -12, 12, -18, 18, -24, 24, -36, 36, -48, 48, -60, 60]
      .flatMap(shift => {
        const gap = Math.abs(shift) > 6 ? 14 : 7;
        return [mark.x + gap, mark.x - gap - size].map(x => ({ x, y: mark.y + shift, width: size }));
      })
      .filter(box => box.x > PLOT.left && box.x + size < width)
      .filter(box => box.y > line / 2 && box.y < PLOT.height - PLOT.bottom);
    const box = places.find(place => !taken.some(other => clash(place, other))) ?? places[0];
    if (!box) continue;
    taken.push(box);
    const edge = box.x > mark.x ? box.x : box.x + size;
    if (Math.abs(box.y - mark.y) > 6)
      plot.append(svg("path", { class: "line thin t5", d: `M${mark.x} ${mark.y}L${edge} ${box.y}` }));
    const anchor = box.x > mark.x ? "start" : "end";
    plot.append(svg("text", { class: "name", x: edge, y: box.y + 4, "text-anchor": anchor }, text));
  }
}
