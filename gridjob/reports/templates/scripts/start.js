// Brings the page to life. Without scripts, it shows the main horizon and the top of the ranking.

const everywhere = (selector) =>
  [document, byId("detail-sheet").content].flatMap((root) => [...root.querySelectorAll(selector)]);

function showHorizon() {
  for (const part of everywhere("[data-horizon]")) {
    part.hidden = Number(part.dataset.horizon) !== view.horizon;
  }
  for (const button of everywhere("[data-choose]")) {
    button.ariaPressed = Number(button.dataset.choose) === view.horizon;
  }
}

function startHorizons() {
  watch(["horizon"], showHorizon);
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-choose]");
    // On a sheet it adds no step, so that Back still closes the sheet.
    if (button) choose({ horizon: Number(button.dataset.choose), page: 1 }, { amend: Boolean(view.feeder) });
  });
}

/** A mailed report is read later than it was written, so the reader's clock has the last word. */
function showAge() {
  for (const part of everywhere("[data-age]")) {
    const age = Date.now() > Date.parse(part.dataset.until ?? DATA.stale_at) ? "expired" : "as-written";
    part.hidden = part.dataset.age !== age;
  }
}

function startClock() {
  showAge();
  setInterval(showAge, 10_000);
  document.addEventListener("visibilitychange", showAge);
  addEventListener("beforeprint", showAge);
}

/** The toolbar wraps on a narrow screen, and what is scrolled to must clear it. */
function measureToolbar() {
  const { offsetHeight } = document.querySelector(".toolbar");
  document.documentElement.style.setProperty("--toolbar", `${offsetHeight}px`);
}

document.documentElement.classList.add("scripted");
for (const part of everywhere("[data-scripts]")) part.hidden = part.dataset.scripts === "off";
startClock();
startHorizons();
watch(["horizon"], measureToolbar);
addEventListener("resize", measureToolbar);
startRanking();
startCrews();
startMap();
startDetail();
startAddress();
