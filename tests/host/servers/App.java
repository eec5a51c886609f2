// SPDX-License-Identifier: BSD-2-Clause
// A server in which one route holds a monitor that all need. Its argument is the port.
import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.concurrent.Executors;

public class App {
	static int cache;

	static synchronized int lookUp() {
		return cache;
	}

	static synchronized int rebuildCache() {
		for (int i = 0; i < 30_000_000; i++)
			cache = cache * 31 + i;
		return cache;
	}

	public static void main(String[] args) throws Exception {
		var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0]));
		var server = HttpServer.create(address, 16);

		server.createContext("/", exchange -> {
			boolean slow = exchange.getRequestURI().getPath().equals("/rebuild");
			byte[] body = String.valueOf(slow ? rebuildCache() : lookUp()).getBytes();

			exchange.sendResponseHeaders(200, body.length);
			exchange.getResponseBody().write(body);
			exchange.close();
		});
		server.setExecutor(Executors.newFixedThreadPool(6));
		server.start();
	}
}
