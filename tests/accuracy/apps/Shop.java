// SPDX-License-Identifier: BSD-2-Clause
// A route for each fault that is planted in Java. Its argument is the port.
import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;

public class Shop {
	static final Object[] CATALOGUE = IntStream.range(0, 500_000).mapToObj(i -> new int[4]).toArray();
	static final ExecutorService RENDERERS = Executors.newFixedThreadPool(1);
	static int prices;

	static synchronized int readPrice() {
		return prices;
	}

	static synchronized int reloadPrices() {
		for (int i = 0; i < 30_000_000; i++)
			prices = prices * 31 + i;
		return prices;
	}

	static synchronized int migrate() {
		return pause(4500);
	}

	static int sendMail() {
		return pause(60);
	}

	static int pause(long milliseconds) {
		long end = System.nanoTime() + milliseconds * 1_000_000;

		while (System.nanoTime() < end)
			LockSupport.parkNanos(end - System.nanoTime());
		return 0;
	}

	static int tidy() {
		System.gc();
		return CATALOGUE.length;
	}

	static int renderInvoice() {
		int sum = 0;

		for (int i = 0; i < 20_000_000; i++)
			sum = sum * 33 + i;
		return sum;
	}

	static int loadHistory() {
		return IntStream.range(0, 300_000).mapToObj(i -> "order " + i).toList().size();
	}

	static int answer(String route) {
		return switch (route) {
		case "/reload" -> reloadPrices();
		case "/migrate" -> migrate();
		case "/mail" -> sendMail();
		case "/invoice" -> CompletableFuture.supplyAsync(Shop::renderInvoice, RENDERERS).join();
		case "/history" -> loadHistory();
		case "/tidy" -> tidy();
		default -> readPrice();
		};
	}

	public static void main(String[] args) throws Exception {
		var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])), 64);

		server.createContext("/", exchange -> {
			try (exchange) {
				byte[] body = String.valueOf(answer(exchange.getRequestURI().getPath())).getBytes();

				exchange.sendResponseHeaders(200, body.length);
				exchange.getResponseBody().write(body);
			}
		});
		server.setExecutor(Executors.newFixedThreadPool(4));
		server.start();
	}
}
