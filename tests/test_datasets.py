import mdstats as md


def test_nhanes_is_a_whole_survey_of_the_united_states():
    data = md.datasets.nhanes()
    assert data.shape == (20_293, 17)
    assert 300e6 < data.weight.sum() < 310e6
    assert data.groupby("stratum").psu.nunique().min() == 2
    assert set(data.depressed.dropna()) == set(data.diabetes.dropna()) == {0, 1}


def test_a_changed_table_does_not_affect_the_next():
    data = md.datasets.nhanes()
    data["age"] = 0
    assert md.datasets.nhanes().age.max() == 80
