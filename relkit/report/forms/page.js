const collator = new Intl.Collator("en", { numeric: true });
for (const heading of document.querySelectorAll("th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  button.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const key = (row) => {
      const cell = row.cells[heading.cellIndex];
      return cell.dataset.order ?? (cell.textContent === "–" ? "" : cell.textContent);
    };
    const body = heading.closest("table").tBodies[0];
    // Missing values go last in either direction.
    const rows = [...body.rows].sort((a, b) => !key(a) - !key(b) || sign * collator.compare(key(a), key(b)));
    for (const row of rows) body.append(row);
  });
}
