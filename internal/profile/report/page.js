"use strict";
const hover = document.getElementById("hover");
const valuesOf = new Map();

function describeCell(map, event) {
  const ranks = Number(map.dataset.ranks), perGroup = Number(map.dataset.group), groups = Math.ceil(ranks / perGroup);
  const box = map.getBoundingClientRect();
  const groupAt = (fraction) => Math.max(0, Math.min(groups - 1, Math.floor(fraction * groups)));
  const row = groupAt((event.clientY - box.top) / box.height), column = groupAt((event.clientX - box.left) / box.width);
  const name = (group) => {
    const first = group * perGroup, last = Math.min(first + perGroup, ranks) - 1;
    return last > first ? `ranks ${first}-${last}` : `rank ${first}`;
  };
  if (!valuesOf.has(map)) {
    valuesOf.set(map, map.dataset.values.split(" "));
  }
  const value = BigInt(valuesOf.get(map)[row * groups + column]).toLocaleString("en");
  return `${name(row)} ${map.dataset.verb} ${name(column)}: ${value} ${map.dataset.unit}`;
}

document.addEventListener("mousemove", (event) => {
  const target = event.target.closest?.("[data-hover], [data-values]");
  hover.hidden = !target;
  if (!target) {
    return;
  }
  hover.textContent = target.dataset.hover ?? describeCell(target, event);
  hover.style.left = "0";
  hover.style.left = Math.min(event.clientX + 14, document.documentElement.clientWidth - hover.offsetWidth - 4) + "px";
  hover.style.top = Math.min(event.clientY + 14, innerHeight - hover.offsetHeight - 4) + "px";
});
