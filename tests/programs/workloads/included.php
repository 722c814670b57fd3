<?php
// workload.php includes this file several times.
return 1;
