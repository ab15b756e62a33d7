<?php
// MediaWiki's configuration. The directories and the origin come from the environment.

$wgSitename = 'Valleypedia';
$wgServer = getenv('WIKI_ORIGIN');
$wgScriptPath = '';
$wgUsePathInfo = false;
$wgLogos = ['1x' => '/resources/assets/change-your-logo.svg'];
$wgLocaltimezone = 'UTC';
$wgSecretKey = '7be1c09d54a3f8261e0b9c47d35a68f27be1c09d54a3f8261e0b9c47d35a68f2';
wfLoadSkin('Vector');
$wgDefaultSkin = 'vector';

$wgDBtype = 'sqlite';
$wgDBname = 'wiki';
$wgSQLiteDataDir = getenv('WIKI_DATA_DIRECTORY');
$wgDBservers = [[
    'type' => 'sqlite',
    'dbname' => $wgDBname,
    'dbDirectory' => $wgSQLiteDataDir,
    'load' => 1,
    'variables' => ['synchronous' => 'OFF'],
]];

// Wiki content is cached only in the database, which a reset restores.
$wgMainCacheType = CACHE_NONE;
$wgMessageCacheType = CACHE_DB;
$wgParserCacheType = CACHE_NONE;
$wgSessionCacheType = CACHE_DB;
$wgCacheDirectory = getenv('WIKI_CACHE_DIRECTORY');
$wgLocalisationCacheConf['store'] = 'array';
$wgInvalidateCacheOnLocalSettingsChange = false;
$wgCachePages = false;
$wgJobRunRate = 0;
$wgDBerrorLog = false;
$wgDebugLogGroups = [];

$wgEnableEmail = false;
$wgPingback = false;
$wgUseInstantCommons = false;

// One login serves every task of a run.
$wgObjectCacheSessionExpiry = 365 * 86400;
$wgReauthenticateTime = ['default' => -1];
$wgPasswordConfig['pbkdf2']['cost'] = '1000';
$wgPasswordAttemptThrottle = [];
$wgRateLimits = [];

// Otherwise each edit also changes the watchlist.
$wgDefaultUserOptions['watchcreations'] = 0;
$wgDefaultUserOptions['watchdefault'] = 0;
