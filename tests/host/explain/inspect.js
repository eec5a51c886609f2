// SPDX-License-Identifier: BSD-2-Clause
// Measures a report as it was laid out, uses its controls, and leaves the findings as JSON.
"use strict";

const all = (selector, root = document) => Array.from(root ? root.querySelectorAll(selector) : []);
const width = (element) => element.getBoundingClientRect().width;
const nameOf = (element) => element.firstChild?.textContent.trim() ?? element.className;
const shares = (elements, whole) =>
	Object.fromEntries(elements.map((each) => [nameOf(each), width(each) / width(whole(each))]));
const lanes = (figure) => shares(all(".lane > *", figure), (each) => each.parentElement);
const bars = (graph) => all(".frames > button", graph);
const label = (bar) => bar.firstChild ? nameOf(bar.firstChild) : "";
const bar = (graph, name) => bars(graph).find((each) => label(each) === name);
const flame = (graph) =>
	Object.fromEntries(bars(graph).map((each) => [label(each), width(each) / width(graph)]));
const chosen = (graph) => graph.querySelector(".chosen").textContent;
const [spanGraph, sampleGraph, tailGraph] =
	["spans", "samples", "tail"].map((kind) => document.querySelector(`.flame.${kind}`));
const rows = () => all("#spans tbody tr").map((row) => all("td", row).map((td) => td.textContent));
const [worst, typical] = all(".timeline");

const found = {
	title: document.title,
	text: all("main > :not(#text)").map((each) => each.textContent).join("\n"),
	foreign: all("img, u, [src], [href], [onclick], [onerror], [x], .thread *, .detail *")
		.map((each) => each.outerHTML).join(),
	scripts: all("script:not([type])").length,
	fetched: performance.getEntriesByType("resource").length,
	overflows: document.documentElement.scrollWidth > innerWidth,
	lightness: getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] / 255,
	rows: rows(),
	breakdown: shares(all("i", all(".breakdown")[0] ?? null), (each) => each.parentElement),
	threads: all("#threads tbody").map((row) => row.textContent),
	threadStates: shares(all("i", all("#threads .breakdown")[0] ?? null), (each) => each.parentElement),
	stacks: all(".stacks li").map((each) => each.textContent),
	course: Object.fromEntries(all(".plot > p").map((each) =>
		[each.className, each.offsetLeft / width(each.parentElement)])),
	histogramBars: all("i", all(".histogram")[0] ?? null).length,
	cause: all(".causes li")[0]?.textContent,
	worst: lanes(worst ?? null),
	typical: lanes(typical ?? null),
	sideBySide: worst?.offsetTop === typical?.offsetTop,
	flame: flame(spanGraph),
	samples: flame(sampleGraph),
	tail: flame(tailGraph),
	extra: all(".extra", tailGraph).map(label).join(" "),
};

all("#spans th")[0]?.click();
found.byName = rows().map((row) => row[0]);
bar(spanGraph, "compact")?.click();
found.zoomed = flame(spanGraph);

if (tailGraph) {
	const input = sampleGraph.querySelector("input");
	const press = (key) => {
		document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
		return label(document.activeElement);
	};

	bar(sampleGraph, "all").focus();
	found.walk = ["Down", "Down", "Down", "Right", "Left", "Up"].map((way) => press(`Arrow${way}`)).join(" ");
	bar(sampleGraph, "sort").click();
	found.inSort = { frames: flame(sampleGraph), chosen: chosen(sampleGraph) };
	found.afterEscape = press("Escape");
	press("/");
	found.searching = document.activeElement === input;
	input.value = "SORT";
	input.dispatchEvent(new Event("input"));
	found.matches = `${all(".match", sampleGraph).map(label)}: ${sampleGraph.querySelector(".matches").textContent}`;
	bar(tailGraph, "sort").click();
	found.tailChosen = chosen(tailGraph);
}

// Escaped so that it reads the same in the dumped markup.
document.body.appendChild(document.createElement("output")).textContent = JSON.stringify(found)
	.replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
