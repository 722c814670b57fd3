// How many spans took how long, in ranges that grow by steps.
'use strict';

// The edges of ranges that cover `least` to `most`, finer where there is room.
function rangeEdges(least, most) {
  const decades = Math.log10(most / least);
  const steps = decades > 3 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const edges = [];
  for (let decade = 10 ** Math.floor(Math.log10(least)); !(edges.at(-1) > most); decade *= 10) {
    edges.push(...steps.map((step) => step * decade));
  }
  return edges.slice(edges.findLastIndex((edge) => edge <= least), edges.findIndex((edge) => edge > most) + 1);
}

function formatRange(from, until) {
  const [first, last] = [from, until].map((ns) => formatRoundTime(ns).split(' '));
  return `${first[1] === last[1] ? first[0] : first.join(' ')}–${last.join(' ')}`;
}

// Each side has a label, a colour's name and a histogram of [nanoseconds, count].
function plotDistribution(plot, sides, note) {
  const lengths = sides.flatMap(({ histogram }) => histogram.map(([ns]) => Math.max(ns, 1)));
  const edges = rangeEdges(lengths.reduce((a, b) => Math.min(a, b)), maxOf(lengths));
  const labels = edges.slice(0, -1).map((edge, at) => formatRange(edge, edges[at + 1]));
  const series = sides.map((side) => {
    const data = labels.map((label) => ({ x: label, y: 0 }));
    for (const [ns, count] of side.histogram) data[edges.findLastIndex((edge) => edge <= Math.max(ns, 1))].y += count;
    return { ...side, total: sumOf(data, ({ y }) => y), data: data.map(({ x, y }) => ({ x, y: y || null })) };
  });
  plot.show({
    type: 'bar',
    series,
    options: {
      // A rare long pause must stay visible beside thousands of short ones.
      datasets: { bar: { minBarLength: 3, barPercentage: 0.95, categoryPercentage: 0.9, maxBarThickness: 80 } },
      interaction: { mode: 'index', intersect: false },
      scales: {
        x: axis('Length of pause', { labels, grid: { display: false }, ticks: { maxRotation: 45, autoSkipPadding: 2 } }),
        y: axis('Pauses', { beginAtZero: true, ticks: { maxTicksLimit: 6, precision: 0 } }),
      },
    },
    describe: ({ dataIndex: range }) => [
      labels[range],
      ...series.map(({ label, data, total }) => {
        const count = data[range].y ?? 0;
        return `${series.length > 1 ? `${label}: ` : ''}${countOf(count, 'pause')} (${formatShare(count / (total || 1))})`;
      }),
    ],
    stops: labels.flatMap((_, index) => {
      const datasetIndex = series.findIndex(({ data }) => data[index].y);
      return datasetIndex < 0 ? [] : [{ datasetIndex, index }];
    }),
    note,
  });
}
