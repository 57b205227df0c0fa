// Brings the page to life. Without scripts, it shows the main horizon and the top of the ranking.

const everywhere = (selector) =>
  [document, byId("detail-sheet").content].flatMap((root) => [...root.querySelectorAll(selector)]);

function showHorizon(days) {
  chooseHorizon(days);
  for (const part of everywhere("[data-horizon]")) {
    part.hidden = Number(part.dataset.horizon) !== days;
  }
  for (const button of document.querySelectorAll("[data-choose]")) {
    button.ariaPressed = Number(button.dataset.choose) === days;
  }
  showLegend();
  showRanking();
}

/** A mailed report is read later than it was written, so the reader's clock has the last word. */
function showAge() {
  const age = Date.now() > Date.parse(DATA.stale_at) ? "expired" : "as-written";
  for (const part of everywhere("[data-age]")) part.hidden = part.dataset.age !== age;
}

document.documentElement.classList.add("scripted");
for (const part of document.querySelectorAll("[data-scripts]")) part.hidden = part.dataset.scripts === "off";
for (const button of document.querySelectorAll("[data-choose]")) {
  button.addEventListener("click", () => showHorizon(Number(button.dataset.choose)));
}
showAge();
startRanking();
startMap();
showHorizon(DATA.main_horizon);
startDetail();
