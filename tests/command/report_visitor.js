// Uses the report's page as a reader would, and leaves what it saw in an <output>.
{
  const all = (selector) => [...document.querySelectorAll(selector)];
  const cells = (row) => [...row.children].map((cell) => cell.textContent);
  const chosenRow = () => all(".row.chosen")[0];
  const press = (name) => all("button").find((button) => button.textContent === name).click();
  const seen = { method: all("footer")[0].textContent };

  seen.graph = {
    rows: all("#rows .row").length,
    edges: all(".lanes path").length,
    bars: all("#timeline g").length,
    images: all("img").length,
    overflows: document.documentElement.scrollWidth > innerWidth || document.documentElement.scrollHeight > innerHeight,
  };
  const box = chosenRow().getBoundingClientRect();
  const visible = chosenRow().contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
  seen.first = { cells: cells(chosenRow()), visible };

  document.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown" }));
  seen.afterArrow = cells(chosenRow());
  press("502");
  seen.afterLink = cells(chosenRow());
  press("Slowest");
  seen.slowest = all("#rows .row").map(cells);

  press("Graph");
  all("#filter")[0].value = "LAYER99 matmul";
  all("#filter")[0].dispatchEvent(new Event("input"));
  seen.filtered = all("#rows .row").map(cells);
  document.body.appendChild(document.createElement("output")).textContent = JSON.stringify(seen);
}
