<?php
// A maintenance script that stores the users and revisions on standard input, a JSON object.

use MediaWiki\MediaWikiServices;

require_once getenv('MW_INSTALL_PATH') . '/maintenance/Maintenance.php';

class CreateData extends Maintenance
{
    public function execute()
    {
        $seed = json_decode(stream_get_contents(STDIN), true);
        $services = MediaWikiServices::getInstance();
        foreach ($seed['authors'] as $name) {
            User::createNew($name);
        }

        // Hashed again with the configured cost, or else the first login would change the stored hash.
        $administrator = User::newFromName($seed['username']);
        $administrator->changeAuthenticationData([
            'username' => $seed['username'],
            'password' => $seed['password'],
            'retype' => $seed['password'],
        ]);

        // Without the installer's main page, whose revision is newer than the seed revisions.
        $services->getDeletePageFactory()
            ->newDeletePage($services->getWikiPageFactory()->newFromTitle(Title::newMainPage()), $administrator)
            ->deleteUnsafe('Replacing the default page');

        foreach ($seed['revisions'] as $revision) {
            MWTimestamp::setFakeTime($revision['timestamp']);
            $services->getWikiPageFactory()
                ->newFromTitle(Title::newFromText($revision['title']))
                ->newPageUpdater(User::newFromName($revision['author']))
                ->setContent('main', new WikitextContent($revision['text']))
                ->saveRevision(CommentStoreComment::newUnsavedComment($revision['summary']));
            DeferredUpdates::doUpdates();
        }
        MWTimestamp::setFakeTime(false);

        foreach ($seed['watchlist'] as $title) {
            $services->getWatchlistManager()->addWatch($administrator, Title::newFromText($title));
        }
    }
}

$maintClass = CreateData::class;
require_once RUN_MAINTENANCE_IF_MAIN;
