<?php
// Makes a known number of calls and exceptions.
class Counter {
    function step($value) { return $value + 1; }
}
function fail() { throw new RangeException(); }

$counter = new Counter();
for ($i = 0; $i < 5000; $i++) { $counter->step($i); }
for ($i = 0; $i < 70; $i++) {
    try { fail(); } catch (RangeException $expected) {}
}
