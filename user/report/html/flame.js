// SPDX-License-Identifier: BSD-2-Clause
// Draws the flame graphs, and zooms, searches and walks them. Names only ever become text.
//
// A graph's data has:
//	kind		"spans", "samples", or "tail" for slow against typical
//	functions	[id, name, module, kind, hue]
//	frames		[depth, function, count, ns], callers first. A tail's are of one slow instance,
//			and the count and ns of a typical one follow
//	typical_ns	of a tail: no typical instance takes longer

/** Of the view's width. A zoom brings out the frames that are narrower. */
const MIN_SHARE = 0.001;

/** As the rest of the page has them. */
function durationText(ns) {
	const units = [["s", 1e9], ["ms", 1e6], ["µs", 1e3], ["ns", 1]];
	const [unit, size] = units.find((each) => ns >= 0.9995 * each[1]) ?? units.at(-1);
	const value = ns / size;

	return `${value < 100 && size > 1 ? value.toPrecision(3) : Math.round(value)} ${unit}`;
}

function percentText(share) {
	return share > 0 && share < 0.001 ? "<0.1%" : `${Number((100 * share).toFixed(1))}%`;
}

function countText(count, noun) {
	return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Returns all the frames, callers first. The first is the root, and each knows where it starts. */
function readFrames(data) {
	const functions = new Map(data.functions.map(
		([id, name, module, kind, hue]) => [id, { name, module, kind, hue }]));
	const root = { name: "all", module: "", kind: "root", depth: 0, start: 0, children: [] };
	const frames = [root], path = [root];

	for (const [depth, id, count, ns, typicalCount = 0, typicalNs = 0] of data.frames) {
		const frame = { ...functions.get(id), depth, count, ns, typicalCount, typicalNs,
				parent: path[depth - 1], children: [] };

		frame.parent.children.push(frame);
		frames.push(path[depth] = frame);
	}
	for (const key of ["count", "ns", "typicalCount", "typicalNs"])
		root[key] = root.children.reduce((sum, child) => sum + child[key], 0);
	for (const frame of frames) {
		let start = frame.start;

		for (const child of frame.children.sort((a, b) => b.ns - a.ns)) {
			child.start = start;
			start += child.ns;
		}
	}
	return frames;
}

/**
 * The part of a slow frame's time that is extra; 0 if the two counts, each moved by two standard
 * deviations, would meet.
 */
function extraShare(frame, root, typicalLimitNs) {
	const least = frame.ns * (1 - 2 / Math.sqrt(frame.count));
	const mostCount = Math.min((Math.sqrt(frame.typicalCount + 1) + 1) ** 2, root.typicalCount);
	const most = mostCount ? root.typicalNs * mostCount / root.typicalCount : typicalLimitNs;

	return least > most ? 1 - (mostCount ? frame.typicalNs : most) / frame.ns : 0;
}

class FlameGraph {
	/** @param {HTMLElement} element */
	constructor(element) {
		this.data = JSON.parse(element.querySelector("script").textContent);
		this.frames = readFrames(this.data);
		this.root = this.frames[0];
		this.canvas = element.querySelector(".frames");
		this.chosen = element.querySelector(".chosen");
		this.matches = element.querySelector(".matches");
		this.input = element.querySelector("input");
		this.out = element.querySelector(".controls button");
		this.input.addEventListener("input", () => this.search());
		this.out.addEventListener("click", () => this.zoom(this.root));
		this.canvas.addEventListener("mouseleave", () => this.describe(this.current));
		element.addEventListener("keydown", (event) => this.press(event));
		this.buttons = new Map();
		this.draw(this.root);
		this.choose(this.root);
	}

	figures(frame) {
		const share = percentText(frame.ns / this.root.ns), time = durationText(frame.ns);
		const inside = frame.children.reduce((sum, child) => sum + child.ns, 0);
		const self = frame.ns > inside ? `, ${durationText(frame.ns - inside)} self` : "";
		const samples = countText(frame.count, "sample");
		const typical = countText(frame.typicalCount, "sample");

		if (this.data.kind === "spans") {
			return frame.count ? `${share}, ${time} in ${countText(frame.count, "instance")}${self}`
					   : `${share}, ${time} in the spans inside it`;
		}
		if (this.data.kind === "samples")
			return `${share}, ${samples}, about ${time}${self}`;
		return `about ${time} in a slow one (${samples}), ` + (frame.typicalCount
			? `${durationText(frame.typicalNs)} in a typical one (${typical})`
			: `in none of the typical ones' ${countText(this.root.typicalCount, "sample")}`);
	}

	describe(frame) {
		const name = document.createElement("b");
		const module = frame.module && ` (${frame.module})`;

		name.textContent = frame.name;
		this.chosen.replaceChildren(name, `${module}: ${this.figures(frame)}`);
	}

	/** Makes it the one that the Tab key comes to. */
	choose(frame) {
		this.buttons.get(this.current)?.setAttribute("tabindex", "-1");
		this.buttons.get(frame).tabIndex = 0;
		this.current = frame;
		this.describe(frame);
	}

	addButton(frame, left, width) {
		const button = this.canvas.appendChild(document.createElement("button"));
		const label = button.appendChild(document.createElement("span"));
		const isTail = this.data.kind === "tail";
		const extra = isTail ? extraShare(frame, this.root, this.data.typical_ns) : 0;

		button.className = `bar ${!isTail ? frame.kind : extra ? "extra" : "alike"}`;
		button.classList.toggle("caller", frame.depth < this.top.depth);
		button.classList.toggle("match", Boolean(frame.matches));
		button.style.cssText = `left: ${100 * left}%; width: ${100 * width}%; ` +
			`--row: ${frame.depth}; --hue: ${frame.hue ?? 0}; --extra: ${extra}`;
		label.textContent = frame.name;
		if (this.data.kind === "spans" && frame.count)
			label.appendChild(document.createElement("small")).textContent = ` ${durationText(frame.ns)}`;
		button.setAttribute("aria-label", `${frame.name}: ${this.figures(frame)}`);
		button.tabIndex = -1;
		button.addEventListener("mouseenter", () => this.describe(frame));
		button.addEventListener("focus", () => this.choose(frame));
		button.addEventListener("click", () => this.zoom(frame === this.top ? this.root : frame));
		this.buttons.set(frame, button);
	}

	/** Gives `top` and its callers the whole width. */
	draw(top) {
		const pending = [top];

		this.top = top;
		this.buttons.clear();
		this.canvas.replaceChildren();
		for (let caller = top.parent; caller; caller = caller.parent)
			this.addButton(caller, 0, 1);
		for (const frame of pending) {
			this.addButton(frame, (frame.start - top.start) / top.ns, frame.ns / top.ns);
			pending.push(...frame.children.filter((child) => child.ns > MIN_SHARE * top.ns));
		}
		this.canvas.style.setProperty("--rows", pending.at(-1).depth + 1);
		this.out.disabled = top === this.root;
	}

	zoom(frame) {
		this.draw(frame);
		this.step(frame);
	}

	/** What is below a match counts once, whether it matches or not. */
	search() {
		const wanted = this.input.value.trim().toLowerCase();
		let ns = 0;

		for (const frame of this.frames.slice(1)) {
			frame.matches = wanted !== "" && frame.name.toLowerCase().includes(wanted);
			frame.counted = frame.matches || frame.parent.counted;
			ns += frame.matches && !frame.parent.counted ? frame.ns : 0;
			this.buttons.get(frame)?.classList.toggle("match", frame.matches);
		}
		this.canvas.classList.toggle("searched", wanted !== "");
		this.matches.textContent =
			!wanted ? "" : ns ? `${percentText(ns / this.root.ns)} of all` : "no match";
	}

	neighbour(key) {
		const frame = this.current;
		const row = [...this.buttons.keys()].filter((each) => each.depth === frame.depth);

		return { ArrowUp: frame.parent,
			 ArrowDown: frame.children.find((child) => this.buttons.has(child)),
			 ArrowLeft: row[row.indexOf(frame) - 1],
			 ArrowRight: row[row.indexOf(frame) + 1] }[key];
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		if (event.target === this.input || event.altKey || event.ctrlKey || event.metaKey)
			return;
		if (event.key === "Escape")
			this.zoom(this.root);
		else if (event.key === "/")
			this.input.focus();
		else if (event.key.startsWith("Arrow"))
			this.step(this.neighbour(event.key));
		else
			return;
		event.preventDefault();
	}

	step(frame) {
		if (!frame)
			return;
		this.choose(frame);
		this.buttons.get(frame).focus();
	}
}

for (const element of document.querySelectorAll(".flame"))
	new FlameGraph(element);
