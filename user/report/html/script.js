// SPDX-License-Identifier: BSD-2-Clause
// Sorts the span table.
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

for (const heading of document.querySelectorAll("#spans th"))
	heading.addEventListener("click", () => sortBy(heading));
