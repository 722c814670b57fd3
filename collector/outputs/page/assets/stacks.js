// The stacks that open under a row of a table.
'use strict';

function frameList(frames) {
  return element('ol', { class: 'stack name' }, ...frames.map((frame) => element('li', {}, frame)));
}

// The weightiest stacks come first, and a button shows more.
function stackList(title, stacks, [one, many]) {
  const batch = 5;
  const list = element('div', { class: 'stacks' }, element('h4', {}, title));
  let shown = 0;
  const more = button('', () => showMore(), { class: 'link' });
  const showMore = () => {
    for (const { count, total, frames } of stacks.slice(shown, shown += batch)) {
      more.before(element('p', {}, countOf(count, one, many) + (total === null ? '' : `, ${formatTime(total)}`)), frameList(frames));
    }
    more.textContent = countOf(stacks.length - shown, 'more stack');
    more.hidden = shown >= stacks.length;
  };
  list.append(more);
  showMore();
  return list;
}

const stackNouns = { exception: ['exception'], gc_cause: ['collection'], lock_wait: ['wait'] };

const stacksColumn = {
  title: 'Stacks', kind: 'word', optional: true, hint: 'The code behind these events',
  value: ({ stacks = [], holders = [] }) => [
    stacks.length > 0 && countOf(stacks.length, 'stack'), holders.length > 0 && countOf(holders.length, 'holder'),
  ].filter(Boolean).join(', ') || null,
  expand: ({ name, count, stacks, holders }) => {
    const nouns = Object.hasOwn(stackNouns, name) ? stackNouns[name] : ['event'];
    const taken = sumOf(stacks, (stack) => stack.count);
    return [
      stacks.length > 0 && stackList('Where it happened, innermost frame first', stacks, nouns),
      stacks.length > 0 && taken < count && element('p', { class: 'note' }, `A stack was taken for ${formatCount(taken)} of ${countOf(count, ...nouns)}.`),
      holders.length > 0 && stackList('What held the lock meanwhile', holders, ['sample']),
    ].filter(Boolean);
  },
};

const pauseStackColumn = {
  title: 'Stack', kind: 'text', optional: true, hint: 'The code in which the pause began',
  value: (pause) => pause.frames[0] ?? null,
  expand: (pause) => [element('div', { class: 'stacks' }, element('h4', {}, 'Where it began, innermost frame first'), frameList(pause.frames))],
};
