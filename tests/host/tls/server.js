// SPDX-License-Identifier: BSD-2-Clause
// Serves the files in the working directory over HTTPS, on a port.
const fs = require('fs');
const options = { key: fs.readFileSync('key.pem'), cert: fs.readFileSync('cert.pem') };
const server = require('https').createServer(options, (request, reply) => {
	const name = '.' + request.url.split('?')[0];

	reply.statusCode = fs.existsSync(name) ? 200 : 404;
	reply.end(reply.statusCode === 200 ? fs.readFileSync(name) : '');
});

server.keepAliveTimeout = 0;
server.listen(Number(process.argv[2]), '127.0.0.1');
