<?php
// workload.php asks for this file several times, with require_once.
return 1;
