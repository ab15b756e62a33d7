<?php
// Runs before each script: locates the unpacked Debian packages and this instance's configuration.
define('DEBIAN_ROOT', getenv('MEMONAUT_SOFTWARE_DIRECTORY'));
define('DOKU_MAIN_CONF', DEBIAN_ROOT . '/etc/dokuwiki/');
define('DOKU_CONF', getenv('MEMONAUT_DATA_DIRECTORY') . '/conf/');
