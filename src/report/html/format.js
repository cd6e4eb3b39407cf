// Numbers, units and names as the reader sees them.

const UNIT = document.documentElement.dataset.unit;
const UNIT_BASE = UNIT.includes("i") ? 1024 : 1000;
const PREFIXES = ["", "k", "M", "G", "T", "P", "E"];

// Four digits take no comma, so that 2727 can't be read for 2.727.
function formatNumber(value, digits = 4) {
  const magnitude = value ? Math.floor(Math.log10(Math.abs(value.toPrecision(digits)))) : digits;
  const decimals = Math.min(20, Math.max(0, digits - 1 - magnitude));
  return magnitude < 4 ? value.toFixed(decimals) : Math.round(value).toLocaleString("en");
}

function formatTick(value) {
  return value.toLocaleString("en", { maximumSignificantDigits: 6, useGrouping: value >= 1e4 });
}

function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function formatChange(percent) {
  const size = Math.abs(percent).toFixed(1);
  return `${size === "0.0" ? "" : percent < 0 ? "−" : "+"}${size}%`;
}

// Against its group. A latency is a multiple, as "−78%" would read like a shorter time.
function formatDeviation(row) {
  return row.latency
    ? `${formatNumber(row.median_runtime / row.group_runtime, 3)}×`
    : formatChange(row.deviation);
}

// Powers of two, as in a sweep, keep their binary names.
function formatSize(bytes) {
  const base = bytes % 1024 === 0 && bytes % 1000 !== 0 ? 1024 : 1000;
  let power = 0;
  while (bytes >= base ** (power + 1) && power + 1 < PREFIXES.length) power++;
  const prefix = base === 1024 && power ? `${PREFIXES[power].toUpperCase()}i` : PREFIXES[power];
  return `${formatTick(Number((bytes / base ** power).toPrecision(4)))} ${prefix}B`;
}

function formatTime(time) {
  return time.replace(/T(.*)Z$/, " $1 UTC");
}

function makeUnit(size, symbol) {
  const bare = (value) => formatNumber(value / size);
  return { size, symbol, bare, full: (value) => `${bare(value)} ${symbol}` };
}

// The chosen unit, or a larger one where the figures would be long.
function rateUnit(bytesPerSecond) {
  let power = PREFIXES.indexOf(UNIT[0]);
  const limit = () => (PREFIXES[power] === "M" ? UNIT_BASE : 1e4) * UNIT_BASE ** power;
  while (bytesPerSecond >= limit() && power + 1 < PREFIXES.length) power++;
  return makeUnit(UNIT_BASE ** power, `${PREFIXES[power]}${UNIT.slice(1)}/s`);
}

function timeUnit(seconds) {
  if (seconds < 1e-6) return makeUnit(1e-9, "ns");
  return seconds < 1e-2 ? makeUnit(1e-6, "µs") : makeUnit(1e-3, "ms");
}

function unitFor(result, value) {
  if (result.metric === "flops") return makeUnit(1e12, "TFLOP/s");
  return result.latency ? timeUnit(value) : rateUnit(value);
}

// One unit for all the ranks of a result.
function unitOf(result) {
  result.unit ??= unitFor(result, spreadOf(result, medianOf)?.median ?? 0);
  return result.unit;
}

function describeDevice(rank) {
  if (rank.threads) return `${rank.device_name} (CPUs ${rank.cpus})`;
  const address = rank.pci_address && ` (${rank.pci_address})`;
  return `${rank.device_index}: ${rank.device_name}${address}`;
}

function describeJob(run) {
  return `${formatCount(run.rankCount, "rank")} on ${formatCount(run.nodeCount, "node")}`;
}

function describeStatus(row) {
  if (row.status === "invalid") return { mark: "✕", word: "invalid", tone: "invalid" };
  if (row.status === "slow") return { mark: "▼", word: "slow", tone: "slow" };
  if (row.lagging) return { mark: "▽", word: "lags", tone: "notice" };
  return { mark: "", word: row.status, tone: "" };
}

function describeEnds(run, row) {
  const own = `Rank ${run.first_rank + row.rank} on ${run.rankAt[row.rank].host}`;
  return row.peer === NO_RANK
    ? own
    : `${own}, with rank ${row.peer} on ${run.rankAt[row.peer].host}`;
}

// "GPU 1 to GPU 0", for a case within a node.
function describePair(result) {
  if (result.subject === "port") return `Port ${last(result.function.split("/"))}`;
  if (result.stage === "memtest") return `NUMA node ${result.destination}`;
  const noun = result.subject === "device-pair" ? "GPU" : "NUMA node";
  return `${noun} ${result.source} to ${noun} ${result.destination}`;
}

// A case within a node is not about the rank that measured it.
function describePlace(run, result, row) {
  return result.withinNode
    ? `${describePair(result)} on ${run.rankAt[row.rank].host}`
    : describeEnds(run, row);
}

// "a, b, c and 9 more".
function formatList(names, shown) {
  const rest = names.length - shown;
  return names.slice(0, shown).join(", ") + (rest > 0 ? ` and ${formatTick(rest)} more` : "");
}

// Rounded down, so that 100% is all of it.
function describeTested(percent) {
  const shown = percent < 1 ? percent : Math.floor(10 * percent + 1e-9) / 10;
  return `${formatNumber(shown, 3)}% tested`;
}

// The lines of a rank row's tooltip.
function describeRow(run, result, row) {
  const unit = unitOf(result);
  const rates = `Median ${unit.full(medianOf(result, row))}, best ${unit.full(bestOf(result, row))}`;
  return [
    describePlace(run, result, row),
    !result.withinNode && `Device ${describeDevice(run.rankAt[row.rank])}`,
    row.measured && rates,
    row.percent_tested > 0 && describeTested(row.percent_tested),
    row.deviation !== null && `${formatDeviation(row)} against its group`,
    row.status !== "ok" && `Status: ${row.status}`,
    row.note,
  ];
}

// Keeps the end, where hosts differ.
function shorten(text, length) {
  return text.length > length ? `…${text.slice(1 - length)}` : text;
}

function capitalise(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
