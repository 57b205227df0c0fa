// The map: one dot per feeder on a canvas, larger and darker with risk. It has no background,
// because that would take a network request.

const KM_PER_DEGREE = 111.2;
const NUMBERED = 10;
const MOST_DISTRICT_NAMES = 15;
// Each band of the ranking, from the top. Lightness and size both fall, so hue is not needed.
const BANDS = [
  { upTo: 0.05, colour: "#7d1409", radius: 6 },
  { upTo: 0.2, colour: "#e2711d", radius: 4.6 },
  { upTo: 0.5, colour: "#f2c078", radius: 3.4 },
  { upTo: 1, colour: "#c3cedb", radius: 2.4 },
];

const map = { dots: [], page: [], home: null, centre: null, zoom: 1, pixelsPerKm: 1 };

const bandOf = (row) => BANDS.find((band) => row.rank <= Math.ceil(band.upTo * view.ranking.length));
const ascending = (numbers) => Float64Array.from(numbers).sort();
const median = (numbers) => ascending(numbers)[numbers.length >> 1];

/** The span of the values, less any so far out (a 0, 0 for "unknown") that the rest would be a dot. */
function bulk(numbers) {
  const values = ascending(numbers);
  const [low, high] = [0.1, 0.9].map((share) => values[Math.floor(share * values.length)]);
  const reach = 3 * (high - low) + 100;
  const kept = values.filter((value) => value >= low - reach && value <= high + reach);
  return { middle: (kept[0] + kept.at(-1)) / 2, span: Math.max(kept.at(-1) - kept[0], 2) };
}

function fitMap(rows) {
  const placed = rows.filter((row) => row.latitude !== null && row.longitude !== null);
  const east = median(placed.map((row) => row.longitude));
  const narrowing = Math.cos((median(placed.map((row) => row.latitude)) * Math.PI) / 180);
  map.dots = placed
    .map((row) => ({
      row,
      x: (((row.longitude - east + 540) % 360) - 180) * narrowing * KM_PER_DEGREE,
      y: -row.latitude * KM_PER_DEGREE,
    }))
    .sort((a, b) => b.row.rank - a.row.rank);
  map.unplaced = rows.length - placed.length;
  map.home = { x: bulk(map.dots.map((dot) => dot.x)), y: bulk(map.dots.map((dot) => dot.y)) };
  resetMap();
}

function resetMap() {
  map.centre = { x: map.home.x.middle, y: map.home.y.middle };
  map.zoom = 1;
}

function drawMap(page = map.page) {
  map.page = page;
  const canvas = document.querySelector("#map canvas");
  if (!canvas) return;
  const { clientWidth: width, clientHeight: height } = canvas;
  const sharpness = Math.max(devicePixelRatio, 2); // enough for paper
  Object.assign(canvas, { width: width * sharpness, height: height * sharpness });
  const pen = canvas.getContext("2d");
  pen.scale(sharpness, sharpness);
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  pen.lineJoin = "round";

  const fit = Math.min((width - 44) / map.home.x.span, (height - 44) / map.home.y.span);
  map.pixelsPerKm = map.zoom * fit;
  for (const dot of map.dots) {
    dot.left = width / 2 + (dot.x - map.centre.x) * map.pixelsPerKm;
    dot.top = height / 2 + (dot.y - map.centre.y) * map.pixelsPerKm;
  }
  const inView = map.dots.filter((d) => d.left >= 0 && d.left <= width && d.top >= 0 && d.top <= height);
  const shrink = Math.min(1, Math.max(0.3, Math.sqrt(400 / inView.length)));
  for (const dot of inView) {
    const { colour, radius } = bandOf(dot.row);
    drawDot(pen, dot, radius * shrink, colour);
  }
  drawRanks(pen, inView, drawDistrictNames(pen, inView));
  if (map.dots.length) drawScale(pen, width, height);

  const outside = map.dots.length - inView.length;
  byId("map-missing").textContent = [
    map.unplaced ? `${counted(map.unplaced, "feeder")} without a position.` : "",
    outside ? `${counted(outside, "feeder")} outside the frame.` : "",
  ].join(" ");
}

function drawDot(pen, { left, top }, radius, colour) {
  pen.beginPath();
  pen.arc(left, top, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: colour, strokeStyle: "#fff", lineWidth: radius / 3 });
  pen.stroke();
  pen.fill();
}

function drawLabel(pen, text, left, top, colour) {
  Object.assign(pen, { fillStyle: colour, strokeStyle: "#fff", lineWidth: 3 });
  pen.strokeText(text, left, top);
  pen.fillText(text, left, top);
}

const isClearOf = (labels, { left, top }, half) =>
  labels.every((other) => Math.abs(other.left - left) > other.half + half || Math.abs(other.top - top) > 16);

/** Returns where the names went. One that would cover another moves down. */
function drawDistrictNames(pen, dots) {
  const districts = new Set(dots.map((dot) => dot.row.district).filter(Boolean));
  if (districts.size > MOST_DISTRICT_NAMES) return [];
  pen.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;
  const names = [];
  for (const district of districts) {
    const own = dots.filter((dot) => dot.row.district === district);
    const [left, top] = ["left", "top"].map((side) => median(own.map((dot) => dot[side])));
    const name = district.slice(0, 24);
    const spot = { left, top, half: pen.measureText(name).width / 2 };
    while (!isClearOf(names, spot, spot.half)) spot.top += 4;
    drawLabel(pen, name, spot.left, spot.top, "#556173");
    names.push(spot);
  }
  return names;
}

/** Numbers the first rows of the table. Feeders of one substation crowd, so labels step aside. */
function drawRanks(pen, dots, names) {
  pen.font = `700 11px ${getComputedStyle(document.body).fontFamily}`;
  const taken = [];
  for (const row of map.page.slice(0, NUMBERED)) {
    const dot = dots.find((candidate) => candidate.row === row);
    if (!dot) continue;
    const half = pen.measureText(row.rank).width / 2 + 4;
    const spots = Array.from({ length: 24 }, (_, turn) => ({
      left: dot.left + (half + 8 + turn) * Math.cos(2.4 * turn - 0.8),
      top: dot.top + (15 + turn) * Math.sin(2.4 * turn - 0.8),
    }));
    const isFree = (spot) => isClearOf([...names, ...taken], spot, half);
    taken.push({ ...(spots.find(isFree) ?? spots[0]), half, dot });
  }
  Object.assign(pen, { strokeStyle: "#14304f", lineWidth: 1 });
  pen.beginPath();
  for (const { left, top, dot } of taken) {
    pen.moveTo(dot.left, dot.top);
    pen.lineTo(left, top);
  }
  pen.stroke();
  for (const { left, top, half, dot } of taken) {
    pen.fillStyle = "#fff";
    pen.fillRect(left - half, top - 7.5, 2 * half, 15);
    pen.strokeRect(left - half, top - 7.5, 2 * half, 15);
    pen.fillStyle = "#14304f";
    pen.fillText(dot.row.rank, left, top + 0.5);
  }
}

function drawScale(pen, width, height) {
  const km = roundStep(width / 4 / map.pixelsPerKm);
  pen.font = `11px ${getComputedStyle(document.body).fontFamily}`;
  drawLabel(pen, `${km} km`, 12 + (km * map.pixelsPerKm) / 2, height - 21, "#17212e");
  pen.fillRect(12, height - 13, km * map.pixelsPerKm, 2);
  drawLabel(pen, "↑ N", 22, 16, "#17212e");
}

function showLegend() {
  const items = BANDS.flatMap((band) => {
    const lowest = view.ranking.findLast((row) => bandOf(row) === band);
    if (!lowest) return [];
    const item = document.createElement("li");
    const dot = svgElement("circle", { cx: 7, cy: 7, r: band.radius, fill: band.colour });
    const highest = view.ranking.find((row) => bandOf(row) === band);
    item.append(svgElement("svg", { width: 14, height: 14 }, dot), `${lowest.chance} to ${highest.chance}`);
    return item;
  });
  byId("map-legend")?.replaceChildren(...items);
}

/** The feeder nearest the pointer, if any is near. Of several on one spot, the riskiest. */
function feederAt({ offsetX, offsetY }) {
  let [found, nearest] = [null, 12];
  for (const dot of map.dots) {
    const distance = Math.hypot(dot.left - offsetX, dot.top - offsetY);
    if (distance <= nearest) [found, nearest] = [dot.row, distance];
  }
  return found;
}

function startMap() {
  const canvas = document.querySelector("#map canvas");
  if (!canvas) return;
  let drag = null;
  canvas.addEventListener("pointerdown", (event) => {
    drag = { x: event.clientX, y: event.clientY, centre: map.centre, moved: false };
  });
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons && drag) {
      const [right, down] = [event.clientX - drag.x, event.clientY - drag.y];
      drag.moved ||= Math.hypot(right, down) > 4;
      if (!drag.moved) return;
      map.centre = { x: drag.centre.x - right / map.pixelsPerKm, y: drag.centre.y - down / map.pixelsPerKm };
      drawMap();
    } else {
      const row = feederAt(event);
      canvas.title = row ? `${row.feeder_id}: ${row.chance}, rank ${row.rank}` : "";
      canvas.style.cursor = row ? "pointer" : "grab";
    }
  });
  canvas.addEventListener("click", (event) => {
    const row = !drag?.moved && feederAt(event);
    drag = null;
    if (row) openDetail(row.feeder_id);
  });
  for (const button of document.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", () => {
      const factor = Number(button.dataset.zoom);
      if (factor) map.zoom *= factor;
      else resetMap();
      // Zoomed in, a finger moves the map. Otherwise it must still scroll the page.
      canvas.style.touchAction = map.zoom > 1 ? "none" : "";
      drawMap();
    });
  }
  addEventListener("resize", () => drawMap());
}
