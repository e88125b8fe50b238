import pytest


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Return the folder of a tiny BERT with these labels. Each is saved once."""
    from tiny_classifiers import bert, saved

    folders = {}

    def folder_of(labels, **options):
        key = str((labels, options))
        if key not in folders:
            folders[key] = saved(tmp_path_factory.mktemp("model"), bert(labels, **options))
        return folders[key]

    return folder_of
