// SPDX-License-Identifier: BSD-2-Clause
// A route for each fault that is planted in Node.js. Its argument is the port.
'use strict';

const childProcess = require('child_process');
const crypto = require('crypto');
const fs = require('fs');
const http = require('http');

const journal = fs.openSync('journal', 'w');
const entry = Buffer.alloc(256 << 10);
let timer;

function checksum(rounds) {
	let sum = 0;

	for (let i = 0; i < rounds; i++)
		sum = (sum * 31 + i) | 0;
	return sum;
}

function expireSessions() {
	const sessions = Array.from({ length: 30000 }, (_, i) => (i * 7919) % 30011);

	return sessions.sort((a, b) => a - b).length;
}

const routes = {
	users: () => 1,
	report: () => checksum(8e6),
	reindex: () => checksum(1e8),
	login: () => crypto.pbkdf2Sync('password', 'salt', 30000, 32, 'sha256').length,
	export: () => JSON.stringify(Array.from({ length: 50000 }, (_, id) => ({ id }))),
	convert: () => childProcess.execFileSync('sleep', ['0.02']).length,
	search: () => /(\w+\s?)+$/.test(`${'a'.repeat(21)}!`),
	save: () => {
		fs.writeSync(journal, entry);
		return fs.fsyncSync(journal);
	},
	'start-timer': () => (timer = setInterval(expireSessions, 200)),
	'stop-timer': () => clearInterval(timer),
};

http.createServer({ keepAliveTimeout: 0 }, (request, reply) => {
	const route = request.url.split('/')[1];

	if (route === 'checkout')
		http.get(`http://${process.env.UPSTREAM}/stock`, answer => answer.pipe(reply));
	else if (route === 'hash')
		crypto.pbkdf2('password', 'salt', 60000, 32, 'sha256', () => reply.end('1'));
	else
		reply.end(String(routes[route]()));
}).listen(Number(process.argv[2]), '127.0.0.1');
