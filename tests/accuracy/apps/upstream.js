// SPDX-License-Identifier: BSD-2-Clause
// A service that the others call, and that is not traced. Its argument is the port.
'use strict';

let rateDelay = 0;

require('http').createServer((request, reply) => {
	const [, route, number] = request.url.split('/');
	const delay = { stock: 40, rate: rateDelay, hang: 4500 }[route];

	if (route === 'delay-rate')
		rateDelay = Number(number);
	if (delay)
		setTimeout(() => reply.end('1'), delay);
	else
		reply.end('1');
}).listen(Number(process.argv[2]), '127.0.0.1');
