// Numbers as the command's table writes them. Times are nanoseconds.
'use strict';

const grouped = new Intl.NumberFormat('en-US');

function formatCount(count) {
  return grouped.format(count);
}

function countOf(count, one, many = `${one}s`) {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

function threeDigits(value) {
  return value.toFixed((value < 99.95 ? 1 : 0) + (value < 9.995 ? 1 : 0));
}

function formatTime(ns) {
  if (ns < 999.5) return `${ns.toFixed(0)} ns`;
  const units = [['µs', 1e3], ['ms', 1e6], ['s', 1e9], ['min', 60e9], ['h', 3600e9]];
  const [unit, size] = units.find(([, size]) => ns / size < 999.5) ?? units.at(-1);
  return `${threeDigits(ns / size)} ${unit}`;
}

function formatBytes(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  const power = units.findIndex((_, at) => bytes / 1024 ** at < 999.5);
  return power === 0 ? `${bytes} B` : `${threeDigits(bytes / 1024 ** power)} ${units[power]}`;
}

// A figure with a unit, as an axis shows it: "2 ms" for "2.00 ms".
function withoutZeros(figure) {
  return figure.replace(/\.0+ |(\.\d)0 /, '$1 ');
}

function formatRoundTime(ns) {
  return ns === 0 ? '0' : withoutZeros(formatTime(ns));
}

function formatShare(fraction) {
  return fraction > 0 && fraction < 0.0001 ? '<0.01%' : `${Number((100 * fraction).toPrecision(3))}%`;
}

function formatRate(perSecond) {
  if (perSecond === 0) return '0/s';
  if (perSecond < 0.1) return `${threeDigits(perSecond * 3600)}/h`;
  const prefixes = [['', 1], ['k', 1e3], ['M', 1e6], ['G', 1e9]];
  const [prefix, size] = prefixes.find(([, size]) => perSecond / size < 999.5) ?? prefixes.at(-1);
  return `${threeDigits(perSecond / size)}${prefix}/s`;
}

// A moment, as the time since the report's start.
function formatMoment(ns, decimals = 3) {
  const seconds = (ns / 1e9).toFixed(decimals);
  const whole = Math.floor(seconds);
  if (whole < 120) return `${seconds} s`;
  const fraction = decimals === 0 ? '' : seconds.slice(-decimals - 1);
  const hours = whole >= 3600 ? `${Math.floor(whole / 3600)} h ` : '';
  return `${hours}${Math.floor(whole / 60) % 60} min ${whole % 60}${fraction} s`;
}

// The moment of a tick, on an axis whose ticks are `step` apart.
function formatRoundMoment(ns, step) {
  if (step < 60e9) return formatMoment(ns, Math.max(0, Math.ceil(-Math.log10(step / 1e9) - 1e-9)));
  const minutes = Math.round(ns / 60e9);
  return [minutes >= 60 && `${Math.floor(minutes / 60)} h`, minutes % 60 > 0 && `${minutes % 60} min`].filter(Boolean).join(' ') || '0';
}

function formatClock(unixMs) {
  const date = new Date(unixMs);
  return Number.isNaN(date.getTime()) ? '' : `${date.toISOString().slice(-13, -1)} UTC`;
}

function sumOf(items, valueOf = (item) => item) {
  return items.reduce((sum, item) => sum + valueOf(item), 0);
}

function maxOf(items, valueOf = (item) => item) {
  return items.reduce((most, item) => Math.max(most, valueOf(item)), 0);
}
