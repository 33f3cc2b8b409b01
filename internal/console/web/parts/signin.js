import { credentials } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { field, form, notice } from './widgets.js';

export function signIn({ refusal, done, canCancel }) {
  const submit = ({ user, secret }) => {
    if (user) credentials.basic(user, secret);
    else credentials.bearer(secret.trim());
    done();
  };
  return h('main.signin', { key: 'signin' }, h('section.card',
    h('h1.brand', h('img', { src: 'icon.svg', alt: '', width: 32, height: 32 }), 'Sign in to Canvass'),
    form(submit,
      field('Username', h('input', { name: 'user', autocomplete: 'username', autocapitalize: 'none', autofocus: true, placeholder: 'Leave empty to use a token' })),
      field('Password or token', h('input', { name: 'secret', type: 'password', autocomplete: 'current-password', required: true })),
      refusal && notice('bad', sentence(refusal.message)),
      h('button.primary', 'Sign in'),
      canCancel && h('button', { type: 'button', onclick: done }, 'Cancel')),
    h('p.muted', 'Credentials come from this device’s --auth file. They are kept until you close the tab.')));
}
