import { failure, outcome } from './widgets.js';

// Action is something that the visitor sets off. It runs once at a time, so that a
// double click cannot write twice, and keeps what came of it to be shown.
export class Action {
  busy = false;
  result = null;
  #answer = null;

  constructor(shell) {
    this.shell = shell;
  }

  // run shows what work returns, or its error.
  async run(work) {
    if (this.busy) return;
    [this.busy, this.result, this.#answer] = [true, null, null];
    this.shell.draw();
    try {
      this.result = await work();
    } catch (error) {
      this.result = failure(error, this.shell);
    }
    this.busy = false;
    this.shell.draw();
    this.shell.refresh();
  }

  // wrote describes the answer to a write, and has follow keep that up to date.
  wrote(api, answer) {
    this.#answer = { api, txn: answer.txn };
    return outcome(answer);
  }

  async follow() {
    const followed = this.#answer;
    if (followed?.txn?.state !== 'pending') return;
    const txn = await followed.api.get(`/txns/${followed.txn.id}`);
    if (followed === this.#answer) this.result = this.wrote(followed.api, { txn });
  }

  // button gives the props of a button that starts it. One that is truly disabled would lose the focus.
  button(onclick) {
    return { onclick, 'aria-disabled': this.busy && 'true' };
  }
}
