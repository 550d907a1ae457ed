// JSON, regular expressions, sorting and garbage.
let total = 0;
for (let round = 0; round < 1200; round++) {
  const rows = Array.from({ length: 8000 }, (_, index) => ({ id: index, name: `row ${(index * 7919) % 10007}` }));
  const copy = JSON.parse(JSON.stringify(rows)).sort((a, b) => a.name.localeCompare(b.name));
  total += copy.filter((row) => /7.*3/.test(row.name)).length;
}
console.log(total);
