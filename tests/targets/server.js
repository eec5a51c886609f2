// SPDX-License-Identifier: BSD-2-Clause
// Works in known functions, each for so much CPU time: node server.js ADDON MODE...
'use strict';
const fs = require('fs');

const addon = { exports: {} };
process.dlopen(addon, process.argv[2]);
const { begin, end } = addon.exports;
let sink = 0;

function cpuMs() {
	const usage = process.cpuUsage();
	return (usage.user + usage.system) / 1000;
}

// Much of its time is in V8's builtins, some of which have no frame.
function planted(rounds) {
	const seen = new Map();
	for (let i = 0; i < rounds; i++)
		seen.set('key' + i % 100, sink++);
}

function usual() {
	for (let i = 0; i < 20000; i++)
		sink = (sink * 31 + i) % 1000003;
}

function handle(slow) {
	begin();
	usual();
	if (slow)
		planted(100000);
	end();
}

function nap() {
	Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3);
}

const modes = {
	tail() {
		for (let count = 1, until = cpuMs() + 1000; cpuMs() < until; count++)
			handle(count % 30 == 0);
	},
	naps() {
		for (let i = 0; i < 20; i++)
			nap();
	},
	wait() {
		fs.writeSync(2, 'ready\n');
		fs.readSync(0, Buffer.alloc(1));
	},
};

fs.writeSync(1, `${process.pid}\n`);
setImmediate(() => process.argv.slice(3).forEach(mode => modes[mode]()));
