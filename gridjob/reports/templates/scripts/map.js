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
const MARGIN = 22; // pixels around the feeders that the frame is fitted to
const BOX_HEIGHT = 20;

// Positions `x` and `y` are in km; `left` and `top` are in pixels.
const map = { dots: [], home: null, centre: null, movedTo: null, zoom: 1, pixelsPerKm: 1 };

const mapCanvas = () => document.querySelector("#map canvas");
const bandOf = (row) => BANDS.find((band) => row.rank <= Math.ceil(band.upTo * wholeRanking().length));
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

function placeDots() {
  const { rows } = ranking;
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
}

/** Zoomed in, the frame holds the first numbered feeder and as many of the next as fit. */
function aim(numbered, width, height) {
  if (map.zoom <= 1 || !numbered.length) return { x: map.home.x.middle, y: map.home.y.middle };
  const ends = (dots, axis) => [Math.min, Math.max].map((end) => end(...dots.map((dot) => dot[axis])));
  const fits = ([low, high], pixels) => (high - low) * map.pixelsPerKm <= pixels - 2 * MARGIN;
  const held = [];
  for (const dot of numbered) {
    if (fits(ends([...held, dot], "x"), width) && fits(ends([...held, dot], "y"), height)) held.push(dot);
  }
  const middle = ([low, high]) => (low + high) / 2;
  return { x: middle(ends(held, "x")), y: middle(ends(held, "y")) };
}

function drawMap() {
  const canvas = mapCanvas();
  const { clientWidth: width, clientHeight: height } = canvas;
  if (!width) return;
  const sharpness = Math.max(devicePixelRatio, 2); // enough for paper
  Object.assign(canvas, { width: width * sharpness, height: height * sharpness });
  const pen = canvas.getContext("2d");
  pen.scale(sharpness, sharpness);
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  pen.lineJoin = "round";

  const numbered = ranking.page.slice(0, NUMBERED).flatMap((row) => map.dots.find((dot) => dot.row === row) ?? []);
  const fit = Math.min((width - 2 * MARGIN) / map.home.x.span, (height - 2 * MARGIN) / map.home.y.span);
  map.pixelsPerKm = map.zoom * fit;
  map.centre = map.movedTo ?? aim(numbered, width, height);
  for (const dot of map.dots) {
    dot.left = width / 2 + (dot.x - map.centre.x) * map.pixelsPerKm;
    dot.top = height / 2 + (dot.y - map.centre.y) * map.pixelsPerKm;
    dot.isInView = dot.left >= 0 && dot.left <= width && dot.top >= 0 && dot.top <= height;
  }
  const inView = map.dots.filter((dot) => dot.isInView);
  const shrink = clamp(Math.sqrt(400 / inView.length), 0.3, 1);
  for (const dot of inView) {
    const { colour, radius } = bandOf(dot.row);
    drawDot(pen, dot, radius * shrink, colour);
  }
  const labels = [...drawDistrictNames(pen, inView), ...(map.dots.length ? drawScale(pen, width, height) : [])];
  showRanks(pen, placeRanks(numbered, labels, width, height), width, height);
  // Zoomed in, a finger moves the map. Otherwise it must still scroll the page.
  canvas.style.touchAction = map.zoom > 1 ? "none" : "";

  const outside = map.dots.length - inView.length;
  byId("map-missing").textContent = [
    map.unplaced ? `${counted(map.unplaced, "feeder")} without a position.` : "",
    outside ? `${counted(outside, "feeder")} outside the frame.` : "",
    numbered.some((dot) => !dot.isInView) ? "A dashed box points to one of them." : "",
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
  labels.every((other) => Math.abs(other.left - left) > other.half + half || Math.abs(other.top - top) > BOX_HEIGHT);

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

/**
 * Where the numbered boxes go. Feeders of one substation crowd, so boxes step aside.
 * The box of a feeder outside the frame waits at the nearest edge.
 */
function placeRanks(dots, labels, width, height) {
  const obstacles = [...labels, ...dots.map(({ left, top }) => ({ left, top, half: 3 }))];
  const boxes = [];
  for (const dot of dots) {
    const half = 7 + 3.5 * String(dot.row.rank).length;
    const inside = (left, top) => ({
      left: clamp(left, half + 2, width - half - 2),
      top: clamp(top, BOX_HEIGHT / 2 + 2, height - BOX_HEIGHT / 2 - 2),
    });
    const from = inside(dot.left, dot.top);
    const spots = Array.from({ length: 120 }, (_, turn) =>
      inside(from.left + (half + 8 + turn) * Math.cos(2.4 * turn), from.top + (15 + turn) * Math.sin(2.4 * turn)),
    );
    const clearOf = (others) => spots.find((spot) => isClearOf(others, spot, half));
    boxes.push({ ...(clearOf([...obstacles, ...boxes]) ?? clearOf(boxes) ?? from), half, dot });
  }
  return boxes;
}

const describeDot = (row) => `Rank ${row.rank}: feeder ${row.feeder_id}, ${row.chance}`;

/** The boxes are buttons above the canvas, placed in percent so that they follow it onto paper. */
function showRanks(pen, boxes, width, height) {
  Object.assign(pen, { strokeStyle: "#14304f", lineWidth: 1 });
  pen.beginPath();
  for (const { left, top, dot } of boxes) {
    pen.moveTo(left, top);
    pen.lineTo(dot.left, dot.top);
  }
  pen.stroke();
  const buttons = boxes.map(({ left, top, half, dot: { row, isInView } }) => {
    const words = describeDot(row);
    const button = document.createElement("button");
    Object.assign(button, { type: "button", textContent: row.rank, title: words, ariaLabel: words });
    button.classList.toggle("outside", !isInView);
    Object.assign(button.style, {
      left: `${(100 * left) / width}%`,
      top: `${(100 * top) / height}%`,
      width: `${2 * half}px`,
      height: `${BOX_HEIGHT}px`,
    });
    button.addEventListener("click", () => choose({ feeder: row.feeder_id }));
    return button;
  });
  byId("map-ranks").replaceChildren(...buttons);
}

/** Returns where the scale and the compass went. */
function drawScale(pen, width, height) {
  const km = roundStep(width / 4 / map.pixelsPerKm);
  const half = (km * map.pixelsPerKm) / 2;
  const scale = { left: 12 + half, top: height - 21, half };
  const compass = { left: 22, top: 16, half: 12 };
  pen.font = `11px ${getComputedStyle(document.body).fontFamily}`;
  drawLabel(pen, `${km} km`, scale.left, scale.top, "#17212e");
  pen.fillRect(12, height - 13, 2 * half, 2);
  drawLabel(pen, "↑ N", compass.left, compass.top, "#17212e");
  return [scale, compass];
}

function showLegend() {
  const items = BANDS.flatMap((band) => {
    const lowest = wholeRanking().findLast((row) => bandOf(row) === band);
    if (!lowest) return [];
    const item = document.createElement("li");
    const dot = svgElement("circle", { cx: 7, cy: 7, r: band.radius, fill: band.colour });
    const highest = wholeRanking().find((row) => bandOf(row) === band);
    item.append(svgElement("svg", { width: 14, height: 14 }, dot), `${lowest.chance} to ${highest.chance}`);
    return item;
  });
  byId("map-legend").replaceChildren(...items);
}
