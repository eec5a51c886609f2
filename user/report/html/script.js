// SPDX-License-Identifier: BSD-2-Clause
// Sorts the span table and zooms the flame graph. It only moves elements, and never makes any.
"use strict";

/**
 * Sorts by a column: figures from the largest, names from A, and the other way the next time.
 * @param {HTMLTableCellElement} heading
 */
function sortBy(heading) {
	const body = heading.closest("table").tBodies[0];
	const column = heading.cellIndex;
	const before = heading.getAttribute("aria-sort");
	const ascending = before ? before === "descending" : column === 0;
	const rows = Array.from(body.rows).sort((a, b) => {
		const left = a.cells[column], right = b.cells[column];

		return column === 0 ? left.textContent.localeCompare(right.textContent)
				    : Number(left.dataset.value) - Number(right.dataset.value);
	});

	for (const other of heading.parentElement.children)
		other.removeAttribute("aria-sort");
	heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
	body.append(...(ascending ? rows : rows.reverse()));
}

/**
 * Gives a frame and those around it the whole width, or undoes that if it has it already.
 * @param {HTMLElement} frame
 */
function zoomTo(frame) {
	const undo = frame.classList.contains("zoomed") && !frame.querySelector(".zoomed");

	for (const other of document.querySelectorAll(".zoomed"))
		other.classList.remove("zoomed");
	for (let each = undo ? null : frame; each; each = each.parentElement.closest(".frame"))
		each.classList.add("zoomed");
}

for (const heading of document.querySelectorAll("#spans th"))
	heading.addEventListener("click", () => sortBy(heading));
for (const button of document.querySelectorAll(".frame > button"))
	button.addEventListener("click", () => zoomTo(button.parentElement));
