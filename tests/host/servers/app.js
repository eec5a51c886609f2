// SPDX-License-Identifier: BSD-2-Clause
// A server in which one route blocks the event loop. Its argument is the port.
'use strict';

function buildReport() {
	let sum = 0;

	for (let i = 0; i < 6e6; i++)
		sum = (sum * 31 + i) | 0;
	return sum;
}

require('http').createServer((request, reply) => {
	reply.end(String(request.url === '/report' ? buildReport() : 1));
}).listen(Number(process.argv[2]), '127.0.0.1');
