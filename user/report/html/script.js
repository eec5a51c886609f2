// SPDX-License-Identifier: BSD-2-Clause
// Sorts the tables of spans and of threads. Each body is a row, and after it the row's groups.
"use strict";

/**
 * Sorts by a column: figures from the largest, names from A, and the other way the next time.
 * @param {HTMLTableCellElement} heading
 */
function sortBy(heading) {
	const table = heading.closest("table");
	const column = heading.cellIndex;
	const before = heading.getAttribute("aria-sort");
	const ascending = before ? before === "descending" : column === 0;
	/** @type {(a: HTMLTableRowElement, b: HTMLTableRowElement) => number} */
	const order = (a, b) => {
		const [left, right] = (ascending ? [a, b] : [b, a]).map((row) => row.cells[column]);

		return column === 0 ? left.textContent.localeCompare(right.textContent)
				    : Number(left.dataset.value) - Number(right.dataset.value);
	};

	for (const other of heading.parentElement.children)
		other.removeAttribute("aria-sort");
	heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
	for (const body of table.tBodies)
		body.append(...Array.from(body.rows).slice(1).sort(order));
	table.append(...Array.from(table.tBodies).sort((a, b) => order(a.rows[0], b.rows[0])));
}

for (const heading of document.querySelectorAll(".sortable th"))
	heading.addEventListener("click", () => sortBy(heading));
