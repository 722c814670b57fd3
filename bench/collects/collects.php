<?php
// Makes records with cycles, and keeps some in a cache. See accuracy.py.

class Record {
    public $self;
    function __construct(public array $fields) { $this->self = $this; }
}

// Before 8.3 PHP does not time its collector, so this program starts and times each collection.
$times_itself = isset(gc_status()["collector_time"]);
if (!$times_itself) gc_disable();
echo "ready\n";
fgets(STDIN);

$cache = [];
$nanoseconds = 0;
for ($number = 1; $number <= 1_000_000; $number++) {
    $record = new Record(["id" => $number]);
    if ($number % 8 == 0) $cache[$number / 8 % 50_000] = $record;
    if (!$times_itself && $number % 10_000 == 0) {
        $began = hrtime(true);
        gc_collect_cycles();
        $nanoseconds += hrtime(true) - $began;
    }
}
gc_disable();
$status = gc_status();
printf("account %d %d\n", $status["runs"], $times_itself ? 1e9 * $status["collector_time"] : $nanoseconds);
