// The ranking: search, filter, sort and pages. Only one page of rows is ever in the document.

const ranking = { order: "rank", descending: false, first: 0, rows: [] };

const alphabet = new Intl.Collator("en", { numeric: true });
const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
// Figures arrive as they are shown, such as 1,230 or ▼ 0.4, and sort by what the reader sees.
const numberIn = (text) => text && Number(text.replace("▼", "-").replace(/[^-\d.]/g, ""));

// What each order compares, and whether it starts from the largest. Rank breaks ties.
const ORDERS = {
  rank: { key: (row) => row.rank },
  chance: { key: (row) => -row.rank, descending: true },
  feeder_id: { key: (row) => row.feeder_id },
  substation: { key: (row) => row.substation },
  district: { key: (row) => row.district },
  change: { key: (row) => numberIn(row.change), descending: true },
  faults: { key: (row) => numberIn(row.faults), descending: true },
  minutes: { key: (row) => numberIn(row.minutes), descending: true },
  cost: { key: (row) => numberIn(row.cost), descending: true },
  length: { key: (row) => numberIn(row.times_peers), descending: true },
};

function searchText(row) {
  const feeder = FEEDERS[row.feeder];
  const names = [feeder.feeder_id, feeder.name, feeder.substation, feeder.district];
  return (feeder.searchText ??= fold(names.join("\n")));
}

function matchingRows() {
  const phrase = fold(byId("search").value.trim());
  const district = byId("district")?.selectedIndex - 1;
  const flaggedOnly = byId("flagged")?.checked;
  return view.ranking.filter(
    (row) =>
      (!(district >= 0) || row.district === DATA.districts[district]) &&
      (!flaggedOnly || row.flags) &&
      (!phrase || searchText(row).includes(phrase)),
  );
}

/** Unknown values come last, whichever way the order runs. A search for an id puts it first. */
function sorted(rows) {
  const { key } = ORDERS[ranking.order];
  const sign = ranking.descending ? -1 : 1;
  const sought = byId("search").value.trim();
  const compare = (a, b) => (typeof a === "string" ? alphabet.compare(a, b) : a - b);
  return rows
    .map((row) => ({ row, value: key(row) ?? null, exact: row.feeder_id === sought }))
    .sort(
      (a, b) =>
        b.exact - a.exact ||
        (a.value === null) - (b.value === null) ||
        sign * compare(a.value, b.value) ||
        a.row.rank - b.row.rank,
    )
    .map(({ row }) => row);
}

function showPage() {
  const size = Number(byId("page-size").value);
  const page = ranking.rows.slice(ranking.first, ranking.first + size);
  const table = byId("ranking-table");
  table.tBodies[0].replaceChildren(...copies(byId("ranking-row"), page));
  table.classList.toggle("by-substation", ranking.order === "substation" || byId("search").value !== "");
  [...table.tHead.rows[0].cells].forEach((heading, column) => {
    const isOrdered = heading.dataset.order === ranking.order;
    heading.ariaSort = isOrdered ? (ranking.descending ? "descending" : "ascending") : null;
    for (const row of table.rows) row.cells[column].classList.toggle("ordered", isOrdered);
  });
  byId("previous").disabled = ranking.first === 0;
  byId("next").disabled = ranking.first + size >= ranking.rows.length;
  byId("shown").textContent = describePage(page);
  drawMap(page);
}

/** Names the filters too, because the controls do not print. */
function describePage(page) {
  const filters = [
    byId("district")?.selectedIndex > 0 && ` in ${byId("district").selectedOptions[0].text}`,
    byId("flagged")?.checked && " with a flag of their own",
    byId("search").value.trim() && ` matching “${byId("search").value.trim()}”`,
  ]
    .filter(Boolean)
    .join("");
  if (!page.length) return `No feeders${filters}.`;
  const [from, to] = [1, page.length].map((place) => (ranking.first + place).toLocaleString("en"));
  return `${from} to ${to} of ${counted(ranking.rows.length, "feeder")}${filters}`;
}

function showRanking() {
  ranking.rows = sorted(matchingRows());
  ranking.first = 0;
  fitMap(ranking.rows);
  showPage();
}

function orderBy(order, descending = Boolean(ORDERS[order].descending)) {
  Object.assign(ranking, { order, descending });
  byId("order").value = order === "chance" ? "rank" : order;
  showRanking();
}

function turnPage(pages) {
  ranking.first += pages * Number(byId("page-size").value);
  showPage();
  if (byId("ranking-table").getBoundingClientRect().top < 0) byId("ranking").scrollIntoView();
}

function startRanking() {
  for (const id of ["search", "district", "flagged", "page-size"]) {
    byId(id)?.addEventListener(id === "search" ? "input" : "change", showRanking);
  }
  byId("order").addEventListener("change", (event) => orderBy(event.target.value));
  byId("previous").addEventListener("click", () => turnPage(-1));
  byId("next").addEventListener("click", () => turnPage(1));
  for (const heading of document.querySelectorAll("#ranking-table [data-order]")) {
    const { order } = heading.dataset;
    heading.addEventListener("click", () =>
      orderBy(order, order === ranking.order ? !ranking.descending : undefined),
    );
  }
}
