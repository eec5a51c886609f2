// SPDX-License-Identifier: BSD-2-Clause
// Runs in DevTools: loads a trace as the performance panel's button does, and lists what it draws.
async text => {
  const { TimelinePanel } = await import('./panels/timeline/timeline.js');
  const until = async get => {
    for (;;) {
      try {
        const value = get();
        if (value)
          return value;
      } catch {
        // The panel is not there yet.
      }
      await new Promise(resolve => setTimeout(resolve, 20));
    }
  };
  const panel = await until(() => TimelinePanel.TimelinePanel.instance());
  const chart = panel.getFlameChart().getMainFlameChart();
  const provider = panel.getFlameChart().getMainDataProvider();
  const before = chart.timelineData();

  await panel.loadFromFile(new File([text], 'export.json'));
  const data = await until(
    () => chart.timelineData() !== before && chart.timelineData().groups.length && chart.timelineData());
  chart.bulkExpandGroups(data.groups.map((group, index) => index));
  await new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)));

  return [...data.entryLevels].map((level, index) => {
    const track = data.groups.findLast(group => group.startLevel <= level);

    return {
      track: track.name,
      name: provider.entryTitle(index),
      depth: level - track.startLevel,
      start: Math.round(data.entryStartTimes[index] * 1000) - 1000000,
      length: Math.round(data.entryTotalTimes[index] * 1000),
      args: provider.eventByIndex(index).args,
    };
  });
}
