MANNERS = {}


def with_manners(agent, manners):
    return agent
