// The sheet about one feeder. Its address is #feeder=ID, so that a link can lead to it.

function openDetail(id) {
  const feeder = FEEDER_PLACES.get(id);
  const row = view.ranking.find((candidate) => candidate.feeder === feeder);
  if (!row) return;
  const [figures] = detailRows("figures", feeder);
  const record = { ...FEEDERS[feeder], ...row, ...figures, detailed: Boolean(figures), brief: !figures };

  const sheet = byId("detail-sheet").content.cloneNode(true);
  fill(sheet, record);
  for (const list of sheet.querySelectorAll("[data-rows]")) {
    const { rows: table } = list.dataset;
    const rows = table === "flags" ? flagsOf(row) : detailRows(table, feeder);
    list.replaceChildren(...copies(list.querySelector("template"), rows));
    list.closest(".part").hidden = !rows.length;
  }
  disableRetired(sheet);

  const dialog = byId("detail");
  dialog.replaceChildren(sheet);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  if (figures) byId("timeline").append(drawTimeline(feeder, byId("timeline").clientWidth));
  history.replaceState(null, "", `#feeder=${encodeURIComponent(id)}`);
}

const flagsOf = (row) =>
  DATA.flags.filter((flag) => flag.shared_in.includes(view.horizon) || row.flags?.split(", ").includes(flag.label));

/** Past faults may name a feeder that is no longer ranked, and so has no sheet. */
function disableRetired(root) {
  for (const link of root.querySelectorAll(".feeder")) link.disabled = !FEEDER_PLACES.has(link.textContent);
}

function openLinkedDetail() {
  const id = new URLSearchParams(location.hash.slice(1)).get("feeder");
  if (id !== null) openDetail(id);
}

function startDetail() {
  const dialog = byId("detail");
  document.addEventListener("click", ({ target }) => {
    const link = target.closest("#ranking-table tbody tr")?.querySelector(".feeder") ?? target.closest(".feeder");
    if (link) openDetail(link.textContent);
    else if (target === dialog || target.closest("[data-close]")) dialog.close();
  });
  dialog.addEventListener("close", () => dialog.open || history.replaceState(null, "", "#"));
  disableRetired(document);
  addEventListener("hashchange", openLinkedDetail);
  openLinkedDetail();
}
