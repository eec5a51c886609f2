// SPDX-License-Identifier: BSD-2-Clause
/** For each line of input, makes garbage and collects it. */
public class Collect {
	static Object[] kept = new Object[64];

	public static void main(String[] args) throws Exception {
		System.out.println("ready");
		while (System.in.read() >= 0) {
			for (int i = 0; i < 20000; i++)
				kept[i % kept.length] = new byte[10000];
			System.gc();
			Thread.getAllStackTraces();
			System.out.println("done");
		}
	}
}
