// What every page needs: its data, its theme, and elements that hold nothing but text.
'use strict';

const byId = (id) => document.getElementById(id);

// A string among the children becomes a text node, never markup.
function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function button(text, onClick, attributes = {}) {
  const made = element('button', { type: 'button', ...attributes }, text);
  made.addEventListener('click', onClick);
  return made;
}

// The mark beside a name in a legend or a table: a square of its colour, unless it has a `shape`,
// which is a polygon's corners from -1 to 1, or a `line`, which is a style of border.
function swatch({ colour, shape, line }) {
  const made = element('i', { class: line ? 'swatch line' : shape ? 'swatch shape' : 'swatch' });
  if (line) made.style.borderTop = `2px ${line} var(--${colour})`;
  else made.style.background = `var(--${colour})`;
  if (shape) made.style.clipPath = `polygon(${shape.map((corner) => corner.map((at) => `${(50 + 50 * at).toFixed(1)}%`).join(' '))})`;
  return made;
}

// Unlike `disabled`, this leaves the keyboard's focus where it is.
function setUsable(control, usable) {
  control.setAttribute('aria-disabled', !usable);
}

// Shows the reason in place of the content, or the content if there is none. Says which it did.
function showUnless(container, reason) {
  const empty = container.querySelector(':scope > .empty');
  empty.textContent = reason ?? '';
  empty.hidden = !reason;
  container.querySelector(':scope > .content').hidden = Boolean(reason);
  for (const controls of container.querySelectorAll(':scope > figcaption .controls')) {
    controls.hidden = Boolean(reason);
  }
  return !reason;
}

function onKeys(target, actions) {
  target.addEventListener('keydown', (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

const theme = {
  colours: new Map(),
  listeners: [],
  isPrinting: false,

  // A canvas cannot read the style sheet, so an element resolves the colour for it.
  colour(name) {
    if (!this.colours.has(name)) {
      const probe = document.body.appendChild(element('i'));
      probe.style.color = `var(--${name})`;
      this.colours.set(name, getComputedStyle(probe).color);
      probe.remove();
    }
    return this.colours.get(name);
  },

  apply() {
    document.documentElement.style.colorScheme = this.isPrinting ? 'light' : byId('theme').value;
    this.colours.clear();
    for (const listener of this.listeners) listener();
  },

  // Paper is white, and a canvas keeps the colours that it was drawn in until it is drawn again.
  setPrinting(isPrinting) {
    this.isPrinting = isPrinting;
    this.apply();
  },
};

// Calls `show` with the chosen processes, now and at each change. Returns a function that chooses
// one by its place, or all by ''. This menu, like every control, has autocomplete="off": otherwise
// Back would restore its value without telling the page.
function offerProcesses(processes, show) {
  const scope = byId('scope');
  const choose = (place) => {
    scope.value = place;
    show(place === '' ? processes : [processes[place]]);
  };
  byId('scope-choice').hidden = processes.length < 2;
  scope.append(element('option', { value: '' }, `All ${formatCount(processes.length)} processes`));
  processes.forEach((process, at) => scope.append(element('option', { value: at }, process.name)));
  scope.addEventListener('change', () => choose(scope.value));
  for (const link of document.querySelectorAll('a[data-process]')) {
    link.addEventListener('click', () => choose(link.dataset.process));
  }
  choose('');
  return choose;
}

async function readData() {
  const text = byId('data').textContent;
  const bytes = Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream('gzip'))).json();
}

async function startPage(show) {
  byId('status').textContent = 'Loading the charts and tables…';
  byId('theme').addEventListener('change', () => theme.apply());
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => theme.apply());
  addEventListener('beforeprint', () => theme.setPrinting(true));
  addEventListener('afterprint', () => theme.setPrinting(false));
  try {
    const data = await readData();
    theme.apply();
    document.body.classList.add('ready');
    show(data);
    byId('status').textContent = '';
    byId(location.hash.slice(1))?.scrollIntoView();
  } catch (error) {
    document.body.classList.remove('ready');
    byId('status').textContent =
      `The charts and tables cannot be shown (${error.message}). The file may be damaged, or the browser too old.`;
    throw error;
  }
}
