// SPDX-License-Identifier: BSD-2-Clause
// For each line of input, plays the scene of that name until the next line comes. Before that it
// prints the stack that the JVM itself sees there, as "name@file:line " for each frame.
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.invoke.MethodHandles;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntUnaryOperator;
import java.util.regex.Pattern;

public class Frames {
	static final StackWalker WALKER = StackWalker.getInstance(StackWalker.Option.SHOW_HIDDEN_FRAMES);
	static volatile boolean playing;
	static boolean warm;
	static int sink;
	static Shape shape = new Shape();

	static class Shape {
		int sides() {
			return 0;
		}
	}

	// Loading this deoptimizes the frames that were compiled for there being only one Shape.
	static class Square extends Shape {
		int sides() {
			return 4;
		}
	}

	static void loadSquare() {
		try {
			Class.forName("Frames$Square");
		} catch (ClassNotFoundException e) {
			throw new Error(e);
		}
		sleep();
	}

	static void sayThread() throws Exception {
		System.out.println("@tid " + Path.of("/proc/thread-self").toRealPath().getFileName());
	}

	static void announce() throws Exception {
		StringBuilder text = new StringBuilder("stack ");
		WALKER.walk(frames -> frames.skip(2).toList()).forEach(frame -> text.append(
			frame.getClassName().replaceAll("/0x.*", "") + "." + frame.getMethodName() + "@" +
			(frame.getFileName() == null ? "?" : frame.getFileName()) + ":" +
			Math.max(frame.getLineNumber(), 0) + " "));
		System.out.println(text);
		sayThread();
	}

	// The tests keep this one from being inlined, so that its callers are warmed up on one path.
	static void stay(Runnable work) throws Exception {
		if (!warm)
			return;
		announce();
		while (playing)
			work.run();
	}

	static void inner(Runnable work) throws Exception {
		stay(work);
	}

	static void middle(Runnable work) throws Exception {
		inner(work);
		sink += shape.sides();
	}

	static void outer(int depth, Runnable work) throws Exception {
		if (depth > 0)
			outer(depth - 1, work);
		else
			middle(work);
	}

	// The JVM's own code calls this, so there are native frames between the Java ones.
	static class Initializer {
		static {
			try {
				outer(1, Frames::sleep);
			} catch (Exception e) {
				throw new Error(e);
			}
		}
	}

	static void sleep() {
		LockSupport.parkNanos(3_000_000);
	}

	static int churn(int count) {
		int x = sink;
		for (int i = 0; i < count; i++)
			x = x * 31 + (x >>> 7);
		return x;
	}

	static void handle(int count) {
		sink += churn(count);
	}

	static int fibonacci(int n) {
		return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
	}

	static final IntUnaryOperator[] STEPS = { x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7 };
	static final Pattern WORDS = Pattern.compile("(\\w+)=(\\d+)");
	static final byte[] FROM = new byte[8192], TO = new byte[8192];

	// Dispatch stubs, intrinsics, allocation, exceptions, JNI and the JVM's own functions.
	static void mixed() {
		Map<String, Integer> map = new HashMap<>();
		for (int i = 0; i < 2000; i++)
			sink = STEPS[i % STEPS.length].applyAsInt(sink);
		for (int i = 0; i < 20; i++) {
			WORDS.matcher("key" + i + "=" + i).results().forEach(m -> map.put(m.group(1), 1));
			System.arraycopy(FROM, 0, TO, i, FROM.length - i);
			sink += System.nanoTime() + Math.log(i + sink) + StrictMath.sin(i);
		}
		try {
			sink += Integer.parseInt("x");
		} catch (NumberFormatException e) {
			sink += map.size();
		}
	}

	// Classes that differ only in name, each in the place of an earlier one that was unloaded.
	static void generations(int first, int count) throws Exception {
		byte[] bytes = Frames.class.getResourceAsStream("Generation100.class").readAllBytes();
		String code = new String(bytes, StandardCharsets.ISO_8859_1);
		sayThread();
		for (int number = first; number < first + count; number++) {
			bytes = code.replace("Generation100", "Generation" + number)
				.getBytes(StandardCharsets.ISO_8859_1);
			System.out.println("@born " + System.nanoTime());
			((Runnable)MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass()
				.getDeclaredConstructor().newInstance()).run();
			if (number + 1 < first + count)
				System.gc();
		}
		System.out.println("done");
	}

	static native void begin();

	static native void end();

	static void rebuildIndex() {
		for (long until = cpuNanos() + 10_000_000; cpuNanos() < until;)
			handle(200_000);
	}

	static long cpuNanos() {
		return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
	}

	static void serve(boolean planted) {
		begin();
		sink += fibonacci(18);
		if (planted)
			rebuildIndex();
		end();
	}

	static void requests() {
		rebuildIndex();
		for (int i = 0; i < 4000; i++)
			serve(i % 100 == 50);
		System.out.println("done");
	}

	static void warmUp(Runnable work) {
		for (int i = 0; i < 20_000; i++)
			work.run();
	}

	static void play(String scene) throws Exception {
		warm = false;
		for (int i = 0; i < 20_000; i++)
			outer(1, null);
		warm = true;
		switch (scene) {
		case "sleep" -> outer(1, Frames::sleep);
		case "deep" -> outer(60, Frames::sleep);
		case "deoptimized" -> outer(1, Frames::loadSquare);
		case "generations" -> generations(101, 40);
		case "requests" -> requests();
		case "initializer" -> new Initializer();
		case "calls" -> outer(1, () -> sink += fibonacci(15));
		case "mixed" -> outer(1, Frames::mixed);
		case "loop" -> {
			warmUp(() -> handle(50));
			outer(1, () -> handle(1_000_000));
		}
		default -> throw new IllegalArgumentException(scene);
		}
	}

	public static void main(String[] args) throws Exception {
		BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
		if (System.getProperty("spans") != null)
			System.load(System.getProperty("spans"));
		System.out.println("ready");
		for (String line = input.readLine(); line != null;) {
			String scene = line;
			Thread player = new Thread(() -> {
				try {
					play(scene);
				} catch (Exception e) {
					throw new Error(e);
				}
			});
			playing = true;
			player.start();
			line = input.readLine();
			playing = false;
			player.join();
		}
	}
}

class Generation100 implements Runnable {
	// With -Xcomp, this is compiled as the call to it is linked.
	static void work() {
		Frames.sleep();
	}

	public void run() {
		work();
	}
}
