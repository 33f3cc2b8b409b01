// Describes a page as plain objects, and updates the document to match, so that a
// refresh keeps focus, selection and typing. A string only ever becomes a text node.

const SVG = 'http://www.w3.org/2000/svg';
const shown = new WeakMap();

// h('p.note', {title: 'x'}, ...children) describes an element. The props may be
// left out. Among them, key names an item of a list, on* are handlers, and value
// is the live one. A null or false child keeps its place, and shows nothing.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const props = rest[0]?.constructor === Object ? { ...rest.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(' ') || null;
  return new Description(tag, props, rest);
}

class Description {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

// render makes parent's children match the descriptions.
export function render(parent, ...children) {
  const identity = (d, i) => (d instanceof Description ? `${d.tag} ${d.props.key === undefined ? i : `key ${d.props.key}`}` : `#text ${i}`);
  const wanted = children.flat(Infinity).map((d, i) => ({ d, id: identity(d, i) }));
  const ids = new Set(wanted.map((w) => w.id));
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const id = shown.get(node)?.id;
    if (ids.has(id) && !kept.has(id)) kept.set(id, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const { d, id } of wanted) {
    const node = kept.get(id) ?? create(parent, d);
    kept.delete(id);
    update(node, d);
    shown.set(node, { id, props: d?.props });
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create(parent, d) {
  if (!(d instanceof Description)) return document.createTextNode('');
  return d.tag === 'svg' || parent.namespaceURI === SVG ? document.createElementNS(SVG, d.tag) : document.createElement(d.tag);
}

function update(node, d) {
  if (!(d instanceof Description)) {
    const text = d === false ? '' : String(d ?? '');
    if (node.data !== text) node.data = text;
    return;
  }
  const old = shown.get(node)?.props ?? {};
  for (const name of Object.keys({ ...old, ...d.props })) {
    const value = d.props[name];
    if (name === 'key' || name === 'value' || value === old[name]) continue;
    if (name.startsWith('on')) node[name] = value ?? null;
    else if (value === false || value === null || value === undefined) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? '' : value);
  }
  render(node, d.children);
  // After the children, since a select needs its options first.
  if ('value' in d.props && node.value !== String(d.props.value)) node.value = d.props.value;
}
