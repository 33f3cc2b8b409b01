// Calls the node. The page holds no stream open, because a browser allows a host
// only six connections across all its tabs.

const CREDENTIALS = 'canvass.authorization';
const READ_TIMEOUT_MS = 10_000;

// ApiError is a refusal by the node or, of kind "unreachable", the lack of an answer.
export class ApiError extends Error {
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

// Numeral is a number as the node spelt it, where JavaScript would round it (an
// integer past 2^53) or respell it (1.0).
export class Numeral {
  constructor(text) {
    this.text = text;
  }
}

export const credentials = {
  header: () => sessionStorage.getItem(CREDENTIALS),
  forget: () => sessionStorage.removeItem(CREDENTIALS),
  bearer: (token) => sessionStorage.setItem(CREDENTIALS, `Bearer ${bytes(token)}`),
  basic: (user, password) => sessionStorage.setItem(CREDENTIALS, `Basic ${btoa(bytes(`${user}:${password}`))}`),
};

// bytes gives text's UTF-8, one character to a byte, as headers and btoa want it.
const bytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

// A bare string would be sent as text/plain, which the node takes to be SQL.
const asJSON = (body) => new Blob([JSON.stringify(body ?? {})], { type: 'application/json' });

function parseExact(text) {
  const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
  const marked = text.replace(stringOrNumber, (t) => (t[0] === '"' || String(Number(t)) === t ? t : `{"#numeral":"${t}"}`));
  return JSON.parse(marked, (_, v) => (v?.['#numeral'] ? new Numeral(v['#numeral']) : v));
}

// Api calls the routes under one prefix.
export class Api {
  constructor(base) {
    this.base = base;
  }

  get(path) {
    return this.json('GET', path, undefined, AbortSignal.timeout(READ_TIMEOUT_MS));
  }

  post(path, body) {
    return this.json('POST', path, body instanceof Blob ? body : asJSON(body));
  }

  delete(path) {
    return this.json('DELETE', path);
  }

  async json(method, path, body, signal) {
    const text = await reach(method, (await this.send(method, path, body, signal)).text());
    return /[?&]exact\b/.test(path) ? parseExact(text) : JSON.parse(text);
  }

  async send(method, path, body, signal) {
    const header = credentials.header();
    // Without "omit", a 401 would bring up the browser's own password box.
    const options = { method, body, signal, credentials: 'omit', cache: 'no-store', headers: header ? { Authorization: header } : {} };
    const response = await reach(method, fetch(this.base + path, options));
    if (response.ok) return response;
    const refusal = await response.json().catch(() => ({ kind: 'unreachable' }));
    throw new ApiError(refusal.kind, refusal.error ?? `the answer was HTTP ${response.status}`);
  }
}

async function reach(method, promise) {
  try {
    return await promise;
  } catch {
    const doubt = method === 'GET' ? '' : '; if this was a write it may have been stored, so look under Transactions before repeating it';
    throw new ApiError('unreachable', `the node did not answer${doubt}`);
  }
}
