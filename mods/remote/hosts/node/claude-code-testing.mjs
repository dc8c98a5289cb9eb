// What a test gets when it imports 'claude-code/testing'. It is compiled into the test's file, and
// so takes the kit from test-host.mjs by way of a global.

export const {describe, expect, mock, test, tier} = Reflect.get(
  globalThis,
  Symbol.for('modrail.testing'),
);
