// Addresses, sorting and comparisons. The tables and explanations are all there without them.

const data = JSON.parse(document.getElementById("data").textContent);
const sections = [...document.querySelectorAll("main > section")];
const redraws = new Map();
const link = (id, text) => html("a", { href: `#${id}` }, text);
const option = (value, text) => html("option", { value }, text);
const compareAddress = (...agents) => ["compare", ...agents.map(encodeURIComponent)].join("/");

// The verdict on two rows of a board, given by their indices.
function verdict(board, first, second) {
  if (first === second) return "Choose two different agents.";
  const indices = [Math.min(first, second), Math.max(first, second)];
  let [a, b] = indices.map(index => board.rows[index].label);
  let [lead, low, high, wins, losses, episodes] = board.pairs[indices.join(" ")];
  [low, high] = [low ?? -Infinity, high ?? Infinity];
  if (lead < 0) [a, b, lead, low, high, wins, losses] = [b, a, -lead, -high, -low, losses, wins];
  const [figure, unit] = board.figure;
  const amount = value => `${digits(value)} ${unit}`.trim();
  return [
    html("b", {}, low > 0 ? `${a} is better than ${b}.` : `${a} and ${b} are tied.`),
    ` ${figure}: ${a} leads by ${amount(lead)} (95% interval ${digits(low)} to ${amount(high)}).` +
      ` It did better in ${wins}% of ${episodes.toLocaleString("en")} episodes, and worse in ${losses}%.`,
  ];
}

function sortable(section) {
  const table = section.querySelector("table");
  const bodies = [...table.tBodies].filter(body => !body.classList.contains("bounds"));
  const homes = new Map(bodies.flatMap(body => [...body.rows].slice(1).map(row => [row, body])));
  const headings = [...table.tHead.rows[0].cells];
  const mixed = section.querySelector("[name=mixed]");
  let sorted = headings[2]; // the overall rank
  function arrange() {
    const sign = sorted.ariaSort === "descending" ? -1 : 1;
    const order = (first, second) => {
      const [a, b] = [first, second].map(row => row.cells[sorted.cellIndex]);
      if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
      if (a.dataset.order) return sign * (a.dataset.order - b.dataset.order);
      return sign * a.firstChild.textContent.localeCompare(b.firstChild.textContent);
    };
    table.classList.toggle("mixed", mixed.checked);
    for (const row of [...homes.keys()].sort(order)) (mixed.checked ? bodies[0] : homes.get(row)).append(row);
  }
  for (const heading of headings) {
    heading.addEventListener("click", () => {
      const ascending = heading.ariaSort ? heading.ariaSort === "descending" : !heading.dataset.best;
      sorted.ariaSort = null;
      heading.ariaSort = ascending ? "ascending" : "descending";
      sorted = heading;
      arrange();
    });
  }
  mixed.addEventListener("change", arrange);
  section.querySelector("[name=all]").addEventListener("change", event => {
    table.classList.toggle("all", event.target.checked);
    layOut();
  });
}

function comparer(board) {
  const rivals = [...board.rows.entries()].filter(([, row]) => !row.bound);
  if (rivals.length < 2) return [];
  rivals.sort(([, a], [, b]) => (a.rank ?? board.rows.length) - (b.rank ?? board.rows.length));
  const pickers = ["First agent", "Second agent"].map((name, place) => {
    const picker = html("select", { "aria-label": name }, ...rivals.map(([i, row]) => option(i, row.label)));
    picker.selectedIndex = place;
    picker.addEventListener("change", answer);
    return picker;
  });
  const said = html("p", { class: "answer", "aria-live": "polite" });
  function answer() {
    const chosen = pickers.map(picker => Number(picker.value));
    const everywhere = compareAddress(...chosen.map(index => board.rows[index].agent));
    said.replaceChildren(...verdict(board, ...chosen), " ", link(everywhere, "On every task"));
  }
  answer();
  return [html("h3", {}, "Do two agents differ?"), html("p", {}, pickers[0], " against ", pickers[1]), said];
}

// At first the distribution picks out the leader of each track.
function plots(board, section) {
  const chosen = new Set(board.rows.filter((row, i) => row.track !== board.rows[i - 1]?.track));
  const quantity = html("select", {}, ...Object.entries(board.axes).map(([name, axis]) => option(name, withUnit(axis))));
  quantity.value = board.plotted;
  quantity.addEventListener("change", layOut);
  const legend = board.rows.map(row => {
    const box = html("input", { type: "checkbox" });
    box.checked = chosen.has(row);
    box.addEventListener("change", () => {
      chosen[box.checked ? "add" : "delete"](row);
      layOut();
    });
    return html("label", {}, box, svg("svg", {}, svg("path", { ...lineStyle(board, row), d: "M0 4H26" })), row.label);
  });
  const drawings = {
    [`Distribution of the ${board.outcome[0]}`]: width => distributionPlot(board, data.percentiles, chosen, width),
    "Against control bits": width => costPlot(board, quantity.value, "control_bits", "control bits for an episode", width),
    "Against time": width => costPlot(board, quantity.value, "seconds_per_episode", "time for an episode (ms)", width),
  };
  const figures = Object.keys(drawings).map(title => html("figure", {}, html("figcaption", {}, title), svg("svg")));
  redraws.set(section, () =>
    Object.values(drawings).forEach((draw, i) => figures[i].children[1].replaceWith(draw(figures[i].clientWidth))),
  );
  figures[0].append(html("div", { class: "legend" }, ...legend));
  return [
    html("h3", {}, "Plots"),
    html("p", {}, "Colours are tracks, and bars are 95% intervals. ", html("label", {}, "Against the costs, show ", quantity)),
    html("div", { class: "plots" }, ...figures),
  ];
}

const comparison = document.getElementById("compare");
const comparePickers = [...comparison.querySelectorAll("select")];

function compareEverywhere(agents) {
  agents.slice(0, 2).forEach((agent, place) => (comparePickers[place].value = agent));
  const lines = data.boards.flatMap(board => {
    const rows = comparePickers.map(picker => board.rows.findIndex(row => !row.bound && row.agent === picker.value));
    if (rows.includes(-1)) return [];
    return [html("dt", {}, link(board.id, board.name)), html("dd", {}, ...verdict(board, ...rows))];
  });
  if (!lines.length) lines.push(html("dd", {}, "These two have no task in common."));
  comparison.querySelector("dl").replaceChildren(...lines);
}

// What depends on the width: the plots, and whether a table needs to scroll in its frame.
function layOut() {
  const section = sections.find(each => !each.hidden);
  for (const frame of section.querySelectorAll(".frame"))
    frame.classList.toggle("fits", frame.firstElementChild.offsetWidth <= frame.clientWidth);
  redraws.get(section)?.();
}

// An address is a task (#room), an agent (#agent-vqc), a pair (#compare/lstm/vqc) or a heading.
function show() {
  const [id, ...agents] = location.hash.slice(1).split("/");
  const target = document.getElementById(id);
  const section = target?.closest("main > section") ?? sections[0];
  for (const each of sections) each.hidden = each !== section;
  layOut();
  if (target && target !== section) target.scrollIntoView();
  else scrollTo(0, 0);
  if (section === comparison) compareEverywhere(agents.map(decodeURIComponent));
}

document.body.classList.add("has-script");
for (const board of data.boards) {
  const section = document.getElementById(board.id);
  const siblings = data.boards.map(other => link(other.id, other.name));
  siblings[data.boards.indexOf(board)].ariaCurrent = "page";
  section.prepend(html("p", { class: "siblings" }, ...siblings));
  if (!board.rows.length) continue;
  sortable(section);
  section.querySelector(".extras").append(...comparer(board), ...plots(board, section));
}
const rivals = new Set(data.boards.flatMap(board => board.rows.filter(row => !row.bound).map(row => row.agent)));
comparePickers.forEach((picker, place) => {
  picker.append(...[...rivals].map(agent => option(agent, agent)));
  picker.selectedIndex = Math.min(place, rivals.size - 1);
  picker.addEventListener("change", () => (location.hash = compareAddress(...comparePickers.map(each => each.value))));
});
addEventListener("hashchange", show);
addEventListener("resize", layOut);
addEventListener("load", show); // after the browser's own jump to the address
show();
