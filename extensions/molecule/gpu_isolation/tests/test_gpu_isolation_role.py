def test_a_new_login_has_the_variable_beside_the_others(host):
    expected = "1,2 vi" if host.backend.hostname == "used" else "0,1,2,3,4,5,6,7"
    assert host.check_output("echo $ROCR_VISIBLE_DEVICES $EDITOR") == expected
