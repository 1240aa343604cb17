(() => {
  "use strict";
  const PIXELS = 330; // along the longest side
  const IN_PLANE = [[1, 2], [0, 2], [0, 1]];
  let anatomy;

  // A packed volume becomes a function from millimetres to its value there.
  async function unpack({ bytes, shape, inverse }, smooth = false) {
    const packed = Uint8Array.from(atob(bytes), (letter) => letter.charCodeAt(0));
    const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
    const data = new Uint8Array(await new Response(stream).arrayBuffer());
    const [nx, ny, nz] = shape;
    const at = (i, j, k) =>
      i < 0 || j < 0 || k < 0 || i >= nx || j >= ny || k >= nz ? 0 : data[(i * ny + j) * nz + k];
    const along = (row, p) => row[0] * p[0] + row[1] * p[1] + row[2] * p[2] + row[3];
    return (point) => {
      const x = along(inverse[0], point), y = along(inverse[1], point), z = along(inverse[2], point);
      if (!smooth) return at(Math.round(x), Math.round(y), Math.round(z));
      const i = Math.floor(x), j = Math.floor(y), k = Math.floor(z);
      let sum = 0;
      for (let corner = 0; corner < 8; corner++) {
        const a = i + (corner & 1), b = j + ((corner >> 1) & 1), c = k + (corner >> 2);
        sum += at(a, b, c) * (1 - Math.abs(x - a)) * (1 - Math.abs(y - b)) * (1 - Math.abs(z - c));
      }
      return sum;
    };
  }

  // The colour of each stored level of z.
  function palette({ step, limit }) {
    const stops = anatomy.colours.map((hex) => hex.match(/\w\w/g).map((pair) => parseInt(pair, 16)));
    return Array.from({ length: 256 }, (_, level) => {
      const share = Math.min(Math.max(((level - 128) * step / limit + 1) / 2, 0), 0.9999);
      const place = share * (stops.length - 1), below = Math.floor(place);
      return stops[below].map((low, i) => low + (place - below) * (stops[below + 1][i] - low));
    });
  }

  async function start(box) {
    anatomy ??= JSON.parse(document.getElementById("viewer-anatomy").textContent);
    const map = JSON.parse(box.querySelector("script").textContent);
    const [levelAt, significantAt] = await Promise.all([unpack(map.z), unpack(map.significant)]);
    const greyAt = map.space ? await unpack(anatomy.brain, true) : (p) => (levelAt(p) ? 150 : 0);
    const labelAt = map.space ? await unpack(anatomy.atlases[map.space]) : () => 0;
    const colours = palette(map);
    const [low, high] = map.bounds;
    const mm = Math.max(...high.map((value, axis) => value - low[axis])) / PIXELS;
    const canvases = [...box.querySelectorAll("canvas")];
    const [onlySignificant, threshold] = box.querySelectorAll("input");
    const [typed, list] = [[...box.querySelectorAll(".place")], box.querySelector("select")];
    let cursor = map.start;

    function drawPlane(canvas, axis) {
      const [across, up] = IN_PLANE[axis];
      const width = (canvas.width = Math.ceil((high[across] - low[across]) / mm));
      const height = (canvas.height = Math.ceil((high[up] - low[up]) / mm));
      const image = new ImageData(width, height), point = [...cursor];
      const least = Number(threshold.value), strict = onlySignificant.checked;
      for (let row = 0, pixel = 0; row < height; row++) {
        point[up] = high[up] - (row + 0.5) * mm;
        for (let column = 0; column < width; column++, pixel += 4) {
          point[across] = low[across] + (column + 0.5) * mm;
          const level = levelAt(point);
          const shown = strict ? significantAt(point) : Math.abs(level - 128) * map.step > least;
          if (level && shown) image.data.set(colours[level], pixel);
          else image.data.fill(greyAt(point), pixel, pixel + 3);
          image.data[pixel + 3] = 255;
        }
      }
      const pen = canvas.getContext("2d");
      pen.putImageData(image, 0, 0);
      pen.fillStyle = "#fff8";
      pen.fillRect((cursor[across] - low[across]) / mm - 0.5, 0, 1, height);
      pen.fillRect(0, (high[up] - cursor[up]) / mm - 0.5, width, 1);
      pen.fillStyle = "#fff";
      pen.font = "13px sans-serif";
      pen.fillText(axis ? "L" : "P", 4, 16);
      pen.fillText(axis ? "R" : "A", width - 14, 16);
    }

    function draw(typing) {
      cursor = cursor.map((value, axis) => Math.min(Math.max(value, low[axis]), high[axis]));
      canvases.forEach(drawPlane);
      threshold.disabled = onlySignificant.checked;
      typed.forEach((input, axis) => input === typing || (input.value = Math.round(cursor[axis])));
      const isHere = ({ value }) => value && value.split(" ").every((one, axis) => one == cursor[axis]);
      if (list) list.selectedIndex = Math.max([...list.options].findIndex(isHere), 0);
      const level = levelAt(cursor);
      box.querySelector("output").textContent = [
        `(${cursor.map(Math.round).join(", ")}) mm`,
        level ? `z = ${((level - 128) * map.step).toFixed(1)}` : "not tested",
        level && (significantAt(cursor) ? "significant" : "not significant"),
        anatomy.names[labelAt(cursor)],
      ].filter(Boolean).join(" · ");
    }

    canvases.forEach((canvas, axis) => {
      const [across, up] = IN_PLANE[axis];
      canvas.onpointerdown = canvas.onpointermove = (event) => {
        if (!event.buttons) return;
        cursor[across] = low[across] + (event.offsetX / canvas.clientWidth) * canvas.width * mm;
        cursor[up] = high[up] - (event.offsetY / canvas.clientHeight) * canvas.height * mm;
        draw();
      };
      canvas.onkeydown = (event) => {
        const moves = { ArrowLeft: [across, -2], ArrowRight: [across, 2], ArrowDown: [up, -2], ArrowUp: [up, 2] };
        if (!moves[event.key]) return;
        event.preventDefault();
        cursor[moves[event.key][0]] += moves[event.key][1];
        draw();
      };
    });
    box.oninput = ({ target }) => {
      if (target.tagName === "SELECT") cursor = target.value.split(" ").map(Number);
      if (typed.includes(target) && target.value) cursor[typed.indexOf(target)] = Number(target.value);
      draw(target);
    };
    draw();
    return (place) => {
      cursor = place;
      draw();
    };
  }

  // Each viewer's function for moving its cursor, once it has started.
  const started = new WeakMap();
  const mover = (box) => started.get(box) ?? started.set(box, start(box)).get(box);
  document.addEventListener("toggle", ({ target }) => {
    if (target.matches("details.viewer[open]")) mover(target);
  }, true);

  async function follow(row) {
    const box = row?.closest(".map").querySelector(".viewer");
    if (!box) return;
    box.open = true;
    (await mover(box))(JSON.parse(row.dataset.place));
    box.scrollIntoView({ block: "nearest" });
  }
  document.addEventListener("click", ({ target }) => follow(target.closest("tr[data-place]")));
  document.addEventListener("keydown", ({ target, key }) => {
    if (key === "Enter") follow(target.closest("tr[data-place]"));
  });
})();
